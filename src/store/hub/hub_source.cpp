#include "store/hub/hub_source.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "base/error.h"
#include "store/hub/download.h"
#include "store/hub/http.h"
#include "store/hub/refusal.h"
#include "store/hub/repo_cache.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int kLookupTries = 3;
/// For a hub that says when to come back. huggingface_hub makes as many.
constexpr int kInvitedTries = 6;
constexpr const char* kConfig = "config.json";
constexpr const char* kMain = "main";

/// Letters, digits and `_-.`, within the hub's limit on length, with neither `-` nor `.` first.
bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  return !name.empty() && name.size() <= 96 && name[0] != '-' && name[0] != '.' && std::ranges::all_of(name, allowed);
}

bool is_hub_name(std::string_view model) {
  if (model.find("--") != std::string_view::npos || model.find("..") != std::string_view::npos) return false;
  const size_t slash = model.find('/');
  return is_plain_name(model.substr(0, slash)) &&
         (slash == std::string_view::npos || is_plain_name(model.substr(slash + 1)));
}

/// Plain names with slashes between them, as in refs/pr/1. It becomes a path in the cache.
bool is_revision(std::string_view revision) {
  const size_t slash = revision.find('/');
  return is_plain_name(revision.substr(0, slash)) && revision.size() <= 255 &&
         (slash == std::string_view::npos || is_revision(revision.substr(slash + 1)));
}

/// A line that names a folder which `model` may be a misspelling of, or else `otherwise`.
std::string advice_on_name(const std::string& model, std::string otherwise) {
  const fs::path path = fs::path(model).has_filename() ? fs::path(model) : fs::path(model).parent_path();
  std::vector<std::string> folders;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", ignored)) {
    if (fs::exists(entry.path() / kConfig, ignored)) folders.push_back(entry.path().filename());
  }
  const std::string nearest = nearest_name(path.filename().string(), folders);
  return nearest.empty() ? std::move(otherwise)
                         : fmt::format("Did you mean {}?", (path.parent_path() / nearest).string());
}

bool is_refusal(const HttpReply& reply) { return reply.status == 401 || reply.status == 403 || reply.status == 404; }

/// The name of the file's blob, as huggingface_hub derives it.
std::string etag_of(const HttpReply& reply, const std::string& url) {
  std::string etag = reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return is_plain_name(etag) ? etag : Digest().add(url).add(etag).hex();
}

std::optional<int64_t> size_of(const HttpReply& reply) {
  const std::string text = reply.header(reply.headers.contains("x-linked-size") ? "x-linked-size" : "content-length");
  int64_t size = 0;
  std::from_chars(text.data(), text.data() + text.size(), size);
  return size > 0 ? std::optional(size) : std::nullopt;
}

class HubSource final : public ModelSource {
 public:
  HubSource(std::string model, std::string revision, const HubSettings& settings, const Log& log)
      : model_(std::move(model)),
        revision_(std::move(revision)),
        log_(log),
        http_(settings),
        cache_(settings.cache, model_) {
    choose_commit();
  }

  std::optional<fs::path> find(const std::string& name) override {
    if (auto file = cache_.find(commit_, name)) return file;
    const std::optional<RemoteFile> remote = look_up(name);
    if (!remote) return std::nullopt;
    fs::path file = download(http_, *remote, cache_, log_);
    cache_.record_commit(revision_, commit_);
    return file;
  }

  bool has(const std::string& name) override { return cache_.find(commit_, name) || look_up(name); }

  std::string name() const override { return model_; }

  std::optional<std::string> commit() const override { return commit_; }

  void confirm_absent(const std::string& name) override {
    if (out_of_reach_ && !cache_.known_absent(commit_, name)) fail_to_reach(name, *out_of_reach_);
  }

 private:
  std::string url(std::string revision, const std::string& name) const {
    for (size_t at = 0; (at = revision.find('/')) != std::string::npos;) revision.replace(at, 1, "%2F");
    return fmt::format("{}/{}/resolve/{}/{}", http_.settings().endpoint, model_, revision, escape_path(name));
  }

  HttpReply ask(const std::string& address) {
    for (int tries = 1;; ++tries) {
      HttpReply reply = http_.head(address);
      if (!reply.worth_retrying() || tries >= (reply.retry_after.count() > 0 ? kInvitedTries : kLookupTries))
        return reply;
      wait(reply, tries);
    }
  }

  void wait(const HttpReply& reply, int failures) const {
    if (reply.retry_after.count() > 0)
      log_.note("waiting for {}: {}", http_.settings().endpoint, describe_failure(reply));
    http_.back_off(reply, failures);
  }

  void choose_commit() {
    std::optional<std::string> cached = cache_.commit_of(revision_);
    if (cached && !cache_.find(*cached, kConfig)) cached.reset();
    // With a copy at hand, nobody should wait through retries.
    HttpReply reply{.problem = "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set"};
    if (!http_.settings().offline) reply = cached ? http_.head(url(revision_, kConfig)) : ask(url(revision_, kConfig));
    commit_ = reply.header("x-repo-commit");
    if (reply.header("x-error-code") == "RevisionNotFound") reject_revision();
    if (is_commit(commit_) && (reply.succeeded() || reply.status == 404)) {
      if (is_commit(revision_) && commit_ != revision_) {
        fail("--revision {}: {} answers with the commit {} instead\nSet HF_ENDPOINT to a hub that keeps revisions.",
             revision_, http_.settings().endpoint, commit_);
      }
      if (cache_.find(commit_, kConfig)) cache_.record_commit(revision_, commit_);
      return;
    }
    if (reply.succeeded()) reply.problem = "its answer names no commit, as a model hub's would";
    if (!cached && is_refusal(reply)) reject_model(reply);
    if (!cached) fail_to_reach(revision_ == kMain ? "the model" : "the revision " + revision_, reply);
    out_of_reach_ = reply;
    commit_ = *cached;
    if (!http_.settings().offline) {
      log_.note("can't reach {} at {} ({}); using the cached copy", model_, http_.settings().endpoint,
                describe_failure(reply));
    }
  }

  /// Nothing if the commit has no such file, or if there is no way to tell.
  std::optional<RemoteFile> look_up(const std::string& name) {
    if (absent_.contains(name) || cache_.known_absent(commit_, name)) return std::nullopt;
    // The cache can't answer, and the hub has said when it will.
    if (out_of_reach_ && out_of_reach_->worth_retrying() && out_of_reach_->retry_after.count() > 0) {
      wait(*out_of_reach_, 1);
      out_of_reach_.reset();
    }
    if (out_of_reach_) {
      log_.note("{} of {} is not in the cache; taking it that the model has none", name, model_);
      absent_.insert(name);
      return std::nullopt;
    }
    const std::string address = url(commit_, name);
    const HttpReply reply = ask(address);
    if (reply.succeeded()) return RemoteFile{model_, commit_, name, address, etag_of(reply, address), size_of(reply)};

    // A bare 404 may be a mirror's word or a proxy's mistake. It holds for this run, but other tools trust the cache.
    const std::string code = reply.header("x-error-code");
    if (reply.status != 404 || (!code.empty() && code != "EntryNotFound")) fail_to_reach(name, reply);
    if (!code.empty() && reply.header("x-repo-commit") == commit_) cache_.record_absent(commit_, name);
    absent_.insert(name);
    return std::nullopt;
  }

  [[noreturn]] void reject_revision() const {
    reject(
        "--revision {}: {} has no such revision of {}\nGive a branch, a tag or a commit of that model, or leave it "
        "out.",
        revision_, http_.settings().endpoint, model_);
  }

  [[noreturn]] void reject_model(const HttpReply& reply) const {
    reject_if_denied(reply, model_, http_.settings());
    if (revision_ != kMain && reply.status == 404 && reply.header("x-error-code") != "RepoNotFound") reject_revision();
    const std::string& hub = http_.settings().endpoint;
    const char* token_advice = http_.settings().token.empty()
                                   ? "Check the spelling. For a private model, set HF_TOKEN."
                                   : "Check the spelling, and that your token is valid and may read it.";
    reject("--model {}: there is no such folder, and {} has no model of that name ({})\n{}", model_, hub, reply.problem,
           advice_on_name(model_, token_advice));
  }

  [[noreturn]] void fail_to_reach(const std::string& wanted, const HttpReply& reply) const {
    reject_if_denied(reply, model_, http_.settings());
    fail("--model {}: can't reach {}: {}\nThere is no folder of that name, and {} is not in the cache, {}.\n{}", model_,
         http_.settings().endpoint, describe_failure(reply), wanted, http_.settings().cache.string(),
         advice_on_name(model_,
                        reply.status == 429
                            ? "Try again later, set HF_TOKEN for a higher limit, or name a folder."
                            : "Check the network and HTTPS_PROXY, set HF_ENDPOINT to a mirror, or name a folder."));
  }

  std::string model_;
  std::string revision_;
  Log log_;
  HttpClient http_;
  RepoCache cache_;
  std::string commit_;
  std::optional<HttpReply> out_of_reach_;  ///< Why, where only the cache serves.
  std::set<std::string> absent_;
};

}  // namespace

std::unique_ptr<ModelSource> open_hub_model(const std::string& model, const std::optional<std::string>& revision,
                                            const HubSettings& settings, const Log& log) {
  if (!is_hub_name(model)) {
    reject("--model {}: there is no such folder, and a name on the hub has the form owner/model\n{}", model,
           advice_on_name(model, "Check the spelling."));
  }
  if (revision && !is_revision(*revision))
    reject("--revision {}: expected a branch, a tag or a commit, such as main or refs/pr/1", quote(*revision));
  return std::make_unique<HubSource>(model, revision.value_or(kMain), settings, log);
}

}  // namespace lockstep
