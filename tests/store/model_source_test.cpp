#include "store/model_source.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "mock_server.h"
#include "store/hub/hub_source.h"
#include "support/environment.h"
#include "support/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using test::input_error;
using test::Request;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string kCommit(40, 'a');
const std::string kConfigHash = "9e26dfeeb6e641a33dae4961196235bdb965b21b";  // From git hash-object.
const std::string kWeightsHash = "ab6c5f3237f551d208fc2ca5225a4cca20b3fd638794a804f0ed5549d5041734";  // From sha256sum.

std::string weights() {
  std::string bytes;
  for (int i = 0; i < 100; ++i) bytes += "0123456789";
  return bytes;
}

/// A hub that answers as the real one does, with the large file on a second server.
class Hub : public testing::Test {
 protected:
  Hub() { environment.set("no_proxy", "*"); }

  std::unique_ptr<ModelSource> open(const std::string& model = "owner/model", const Log& log = Log()) {
    return open_hub_model(model, revision, settings, log);
  }
  fs::path repo() const { return scratch.path() / "models--owner--model"; }

  std::string answer_as_hub(const Request& request) const {
    if (down) return "";
    if (const std::string answer = interfere(request); !answer.empty()) return answer;
    const std::string& path = request.target;
    if (path.starts_with("/old-name/"))
      return request.answer(307, "Location: /owner/model/" + path.substr(10) + "\r\n");
    if (path == "/api/resolve-cache/config.json") return request.answer(200, "", "{}");
    if (path.starts_with("/owner/gated/")) return request.answer(401, "X-Error-Code: GatedRepo\r\n");
    if (!path.starts_with("/owner/model/")) return request.answer(mirror ? 403 : 401);

    const std::string commit =
        fmt::format("X-Repo-Commit: {}\r\n",
                    path.find("/main/") == std::string::npos ? path.substr(21, 40) : std::string(40, newest));
    const bool is_config = path.ends_with("/config.json");
    if (!is_config && !path.ends_with("/model.safetensors"))
      return request.answer(404, mirror ? "" : commit + "X-Error-Code: EntryNotFound\r\n");
    const std::string etag = '"' + (is_config ? kConfigHash : kWeightsHash) + "\"\r\n";
    if (mirror) return request.answer(200, commit + "ETag: W/" + etag, is_config ? "{}" : weights());
    if (is_config)
      return request.answer(307, commit + "X-Linked-Etag: " + etag + "Location: /api/resolve-cache/config.json\r\n",
                            "Moved");
    return request.answer(
        302, commit + "X-Linked-Etag: " + etag + "X-Linked-Size: 1000\r\nLocation: " + cdn.url() + "/blob\r\n",
        "Found");
  }

  std::string answer_as_cdn(const Request& request) {
    if (busy_answers-- > 0) return request.answer(503, "", "Try later");
    const std::string range = ignores_range ? "" : request.header("Range");
    std::string body = weights().substr(range.empty() ? 0 : std::stoi(range.substr(6)));
    if (corrupts) body[0] = 'x';
    const std::string answer = request.answer(
        range.empty() ? 200 : 206,
        range.empty() ? "" : fmt::format("Content-Range: bytes {}-999/1000\r\n", 1000 - body.size()), body);
    return answer.substr(0, answer.size() - body.size() + most_bytes);
  }

  test::Scratch scratch;
  test::Environment environment;
  std::optional<std::string> revision;
  std::atomic<bool> down = false, mirror = false, ignores_range = false, corrupts = false;
  std::atomic<char> newest = 'a';
  std::atomic<int> busy_answers = 0, most_bytes = 1000;
  /// Answers in the hub's place, unless it returns nothing.
  test::MockServer::Handler interfere = [](const Request&) { return ""; };
  test::MockServer cdn{[this](const Request& request) { return answer_as_cdn(request); }};
  test::MockServer hub{[this](const Request& request) { return answer_as_hub(request); }};
  HubSettings settings{.endpoint = hub.url(), .cache = scratch.path(), .retry_delay = std::chrono::milliseconds(1)};
};

TEST_F(Hub, FillsTheCacheAsHuggingFaceLaysItOut) {
  const auto model = open();
  EXPECT_EQ(find_weights(*model), repo() / "snapshots" / kCommit / "model.safetensors");
  EXPECT_EQ(fs::read_symlink(find_weights(*model)), "../../blobs/" + kWeightsHash);
  EXPECT_EQ(read_file(find_weights(*model)), weights());
  EXPECT_EQ(fs::read_symlink(model->find("1_Pooling/config.json").value()), "../../../blobs/" + kConfigHash);
  EXPECT_EQ(read_file(repo() / "refs/main"), kCommit);
  EXPECT_FALSE(model->find("modules.json"));
  EXPECT_TRUE(fs::exists(repo() / ".no_exist" / kCommit / "modules.json"));
}

TEST_F(Hub, HoldsAModelAtItsRevisionOnlineAndOffline) {
  const std::string older(40, 'c');
  interfere = [&](const Request& request) {
    if (request.target.find("/resolve/v9/") != std::string::npos)
      return request.answer(404, "X-Error-Code: RevisionNotFound\r\n");
    const bool is_branch = request.target.ends_with("/resolve/refs%2Fpr%2F1/config.json");
    return is_branch ? request.answer(200, "X-Repo-Commit: " + older + "\r\n") : "";
  };
  revision = "v9";
  EXPECT_THAT(input_error([&] { open(); }), HasSubstr("--revision v9"));
  revision = "../main";
  EXPECT_THAT(input_error([&] { open(); }), HasSubstr("expected a branch"));
  EXPECT_THAT(input_error([&] { open_model(scratch.path(), Log(), "v1"); }), HasSubstr("only a model on the hub"));
  for (const bool offline : {false, true}) {
    settings.offline = offline;
    for (const std::string& name : {std::string("refs/pr/1"), older}) {
      revision = name;
      EXPECT_EQ(open()->find("config.json"), repo() / "snapshots" / older / "config.json");
      EXPECT_EQ(open()->commit(), older);
    }
  }
  EXPECT_FALSE(fs::exists(repo() / "refs/main"));
}

TEST_F(Hub, FollowsARenamedModel) { EXPECT_EQ(read_file(find_weights(*open("old-name"))), weights()); }

TEST_F(Hub, TellsOfAFileWithoutDownloadingIt) {
  EXPECT_TRUE(open()->has("model.safetensors"));
  EXPECT_THAT(cdn.take_requests(), testing::IsEmpty());
}

TEST_F(Hub, StartsACachedModelWithOneRequest) {
  for (const bool as_mirror : {true, false}) {
    mirror = as_mirror;
    for (int run = 0; run < 2; ++run) {
      hub.take_requests();
      const auto model = open();
      EXPECT_EQ(read_file(model->find("config.json").value()), "{}");
      EXPECT_EQ(read_file(find_weights(*model)), weights());
      EXPECT_FALSE(model->has("modules.json"));
    }
    EXPECT_EQ(hub.take_requests().size(), as_mirror ? 2 : 1);  // A mirror is asked again for what it lacked.
    fs::remove_all(repo());
  }
}

TEST_F(Hub, TakesAllFilesOfARunFromOneCommit) {
  const auto model = open();
  newest = 'b';
  EXPECT_EQ(find_weights(*model).parent_path().filename(), kCommit);
  EXPECT_EQ(find_weights(*open()).parent_path().filename(), std::string(40, 'b'));
  EXPECT_EQ(cdn.take_requests().size(), 1);
}

TEST_F(Hub, AloneGetsTheToken) {
  settings.token = "made-up";
  find_weights(*open("old-name"));
  for (const Request& request : hub.take_requests()) EXPECT_EQ(request.header("Authorization"), "Bearer made-up");
  EXPECT_THAT(cdn.take_requests().at(0).text, testing::Not(HasSubstr("made-up")));
}

TEST_F(Hub, DownloadGoesOnAfterBusyAnswersAndBrokenConnections) {
  busy_answers = 2;
  most_bytes = 100;
  EXPECT_EQ(read_file(find_weights(*open())), weights());
  EXPECT_EQ(cdn.take_requests().back().header("Range"), "bytes=900-");
}

TEST_F(Hub, DownloadCopesWithWhatAnEarlierRunLeft) {
  for (const bool ignored : {false, true}) {
    ignores_range = ignored;
    for (const std::string& left : {weights().substr(0, 300), weights(), std::string("wrong"), weights() + "more"}) {
      scratch.write("models--owner--model/blobs/" + kWeightsHash + ".incomplete", left);
      EXPECT_EQ(read_file(find_weights(*open())), weights());
      fs::remove_all(repo());
    }
  }
  EXPECT_EQ(cdn.take_requests().at(0).header("Range"), "bytes=300-");
}

TEST_F(Hub, DownloadThatFailsLeavesNoFile) {
  corrupts = true;
  EXPECT_THAT([&] { find_weights(*open()); }, ThrowsMessage<Error>(HasSubstr("checksum")));
  EXPECT_TRUE(fs::is_empty(repo() / "blobs"));
  corrupts = false;
  ignores_range = true;
  most_bytes = 100;
  EXPECT_THAT([&] { find_weights(*open()); }, ThrowsMessage<Error>(HasSubstr("can't reach")));
  EXPECT_FALSE(fs::exists(repo() / "blobs" / kWeightsHash));
  EXPECT_FALSE(fs::exists(repo() / "snapshots"));
}

TEST_F(Hub, ServesAFileOnceToWorkersThatStartTogether) {
  {
    std::vector<std::jthread> workers(4);
    for (auto& worker : workers) worker = std::jthread([&] { EXPECT_EQ(read_file(find_weights(*open())), weights()); });
  }
  EXPECT_EQ(cdn.take_requests().size(), 1);
}

TEST_F(Hub, OutOfReachLeavesTheCachedCopy) {
  down = true;
  EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(AllOf(HasSubstr("can't reach"), HasSubstr("no folder"))));
  down = false;
  open()->find("config.json");
  down = true;
  EXPECT_THAT([&] { find_weights(*open()); },
              ThrowsMessage<Error>(AllOf(HasSubstr("can't reach"), HasSubstr("model.safetensors"))));
  down = false;
  find_weights(*open());
  down = true;
  testing::internal::CaptureStderr();
  EXPECT_EQ(read_file(find_weights(*open("owner/model", Log(Log::Style::plain)))), weights());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("using the cached copy"));
}

TEST_F(Hub, ThatNeverAnswersIsGivenUpOn) {
  open()->find("config.json");
  std::promise<void> given_up;
  const test::MockServer silent([&](const Request&) {
    EXPECT_EQ(given_up.get_future().wait_for(std::chrono::seconds(20)), std::future_status::ready);
    return "";
  });
  settings.endpoint = silent.url();
  settings.lookup_timeout = std::chrono::seconds(1);
  EXPECT_TRUE(open()->find("config.json"));
  given_up.set_value();
}

TEST_F(Hub, GetsNoRequestInOfflineMode) {
  open()->find("config.json");
  hub.take_requests();
  settings.offline = true;
  EXPECT_TRUE(open()->find("config.json"));
  EXPECT_FALSE(open()->find("modules.json"));
  EXPECT_THAT([&] { open("owner/other"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("can't reach"), HasSubstr("HF_HUB_OFFLINE"))));
  EXPECT_THAT(hub.take_requests(), testing::IsEmpty());
}

TEST_F(Hub, RefusalOfANameGivesBothReadings) {
  EXPECT_THAT(input_error([&] { open("owner/gated"); }), HasSubstr("gated (HTTP status 401)"));
  for (const bool as_mirror : {false, true}) {
    mirror = as_mirror;
    EXPECT_THAT(input_error([&] { open("owner/modle"); }),
                AllOf(HasSubstr("no such folder"), HasSubstr("has no model of that name")));
  }
}

TEST_F(Hub, AloneCanMarkAFileAsMissingInTheCache) {
  for (const char* headers : {"", "X-Error-Code: EntryNotFound\r\n"}) {  // The hub's own mark also names the commit.
    const auto model = open();
    interfere = [&](const Request& request) { return request.answer(404, headers); };
    EXPECT_FALSE(model->has("model.safetensors"));
    EXPECT_FALSE(fs::exists(repo() / ".no_exist"));
    interfere = [](const Request&) { return ""; };
    EXPECT_TRUE(open()->has("model.safetensors"));
  }
}

TEST_F(Hub, IsLeftAloneForAsLongAsItAsks) {
  struct Case {
    const char* method;
    int status;
    const char* headers;
    bool cached;
  };
  for (const Case& busy : {Case{"HEAD", 429, "RateLimit: \"resolvers\";r=0;t=1\r\nRetry-After: 9999\r\n", false},
                           Case{"HEAD", 429, "RateLimit: \"api\";r=7;t=9999\r\nRetry-After: 1\r\n", true},
                           Case{"GET", 503, "Retry-After: 1\r\n", false}}) {
    if (busy.cached) open()->find("config.json");
    std::optional<std::chrono::steady_clock::time_point> reopens;
    int refusals = 0;
    interfere = [&](const Request& request) -> std::string {
      if (request.method != busy.method) return "";
      const auto now = std::chrono::steady_clock::now();
      if (!reopens) reopens = now + std::chrono::seconds(1);
      if (now >= *reopens) return "";
      ++refusals;
      return request.answer(busy.status, busy.headers);
    };
    EXPECT_EQ(read_file(find_weights(*open())), weights());
    EXPECT_EQ(refusals, 1);
    interfere = [](const Request&) { return ""; };
    fs::remove_all(repo());
  }
}

TEST_F(Hub, ThatAsksForALongWaitIsGivenUpOnAtOnce) {
  for (const char* headers : {"Retry-After: 3600\r\n", "Retry-After: Fri, 31 Dec 2100 23:59:59 GMT\r\n"}) {
    interfere = [&](const Request& request) { return request.answer(429, headers); };
    EXPECT_THAT([&] { open(); }, ThrowsMessage<Error>(HasSubstr("a rate limit says to wait")));
    EXPECT_EQ(hub.take_requests().size(), 1);
  }
}

TEST_F(Hub, DenialOfAnyFileGivesItsReason) {
  settings.token = "made-up";
  struct Denial {
    int status;
    const char* headers;
    const char* reason;
  };
  for (const Denial& denial :
       {Denial{401, "X-Error-Message: Invalid credentials in Authorization header\r\n", "token, which has expired"},
        Denial{401, "X-Error-Message: User Access Token \"a\" is expired\r\n", "token, which has expired"},
        Denial{403, "X-Error-Code: GatedRepo\r\nX-Error-Message: Access is restricted\r\n", "is gated"},
        Denial{403, "X-Error-Message: Access to this resource is disabled.\r\n", "is disabled"}}) {
    // The later rounds start from a cache that has the config.
    for (const std::string denied : {"config.json", "model.safetensors", "GET", "config.json"}) {
      interfere = [&](const Request& request) {
        const bool hit = request.target.ends_with(denied) || request.method == denied;
        return hit ? request.answer(denial.status, denial.headers) : "";
      };
      const std::string message = input_error([&] {
        const auto model = open();
        model->find("config.json");
        find_weights(*model);
      });
      EXPECT_THAT(message, AllOf(HasSubstr(denial.reason), testing::Not(HasSubstr("made-up")))) << denied;
    }
    fs::remove_all(repo());
  }
  for (const auto& [status, headers] : {std::pair{404, "X-Error-Code: RepoNotFound\r\n"},
                                        std::pair{401, "X-Error-Message: Invalid username or password.\r\n"}}) {
    interfere = [&](const Request& request) { return request.answer(status, headers); };
    EXPECT_THAT(input_error([&] { open(); }), HasSubstr("has no model of that name"));
  }
}

TEST_F(Hub, IsReachedThroughAProxy) {
  test::MockServer proxy([&](Request request) {
    request.target.erase(0, hub.url().size());
    return answer_as_hub(request);
  });
  environment.set("no_proxy", std::nullopt);
  environment.set("NO_PROXY", std::nullopt);
  settings.plain_proxy = proxy.url();
  EXPECT_TRUE(open()->find("config.json"));
  EXPECT_THAT(hub.take_requests(), testing::IsEmpty());
}

TEST(HubSettings, FollowHuggingFacesVariablesInItsOrder) {
  const test::Scratch scratch;
  test::Environment environment;
  for (const char* name :
       {"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
        "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    environment.set(name, std::nullopt);
  }
  const auto after = [&](const char* name, const std::string& value) {
    environment.set(name, value);
    return HubSettings::from_environment();
  };
  scratch.write("hf/token", "from-file\n");
  EXPECT_EQ(after("HOME", scratch.path()).cache, scratch.path() / ".cache/huggingface/hub");
  EXPECT_EQ(after("XDG_CACHE_HOME", "~/x").cache, scratch.path() / "x/huggingface/hub");
  EXPECT_EQ(after("HF_HOME", "~/hf").cache, scratch.path() / "hf/hub");
  EXPECT_EQ(after("HF_HUB_CACHE", "~/c").cache, scratch.path() / "c");
  EXPECT_EQ(after("HF_TOKEN", "").token, "from-file");
  EXPECT_EQ(after("HF_TOKEN", "from-variable").token, "from-variable");
  EXPECT_FALSE(after("HF_HUB_OFFLINE", "0").offline);
  EXPECT_TRUE(after("TRANSFORMERS_OFFLINE", "yes").offline);
  EXPECT_EQ(after("HF_ENDPOINT", "https://mirror.example/").endpoint, "https://mirror.example");
  EXPECT_EQ(after("SSL_CERT_FILE", "own.pem").certificate_file, "own.pem");
  EXPECT_EQ(after("HF_HUB_ETAG_TIMEOUT", "1500000000").lookup_timeout, std::chrono::hours(24));
  EXPECT_THAT(input_error([&] { after("HF_HUB_DOWNLOAD_TIMEOUT", "soon"); }), HasSubstr("HF_HUB_DOWNLOAD_TIMEOUT"));
}

TEST(ModelFolder, MisspeltOrNamedByAFileIsRefused) {
  const test::Scratch scratch;
  const fs::path config = scratch.write("model/config.json", "{}");
  EXPECT_THAT(
      input_error([&] { open_model(scratch.path() / "modle", Log()); }),
      AllOf(HasSubstr("no such folder"), HasSubstr("hub"), HasSubstr("Did you mean " + config.parent_path().string())));
  EXPECT_THAT(input_error([&] { open_model(config, Log()); }), HasSubstr("this is a file"));
}

TEST(ModelFolder, WithoutReadableWeightsNamesWhatItHas) {
  const test::Scratch scratch;
  const auto model = open_model(scratch.path(), Log());
  EXPECT_THAT(input_error([&] { find_weights(*model); }), HasSubstr("--from-scratch"));
  scratch.write("flax_model.msgpack", "");
  EXPECT_THAT(input_error([&] { find_weights(*model); }), HasSubstr("Flax file (flax_model.msgpack)"));
}

}  // namespace
}  // namespace lockstep
