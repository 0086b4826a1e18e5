#include "store/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <ranges>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"

namespace lockstep {
namespace {

constexpr int kMostRedirects = 10;

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool same_origin(const std::string& first, const std::string& second) {
  const auto origin = [](const std::string& url) {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
    std::string parts;
    if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return url;
    for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
      char* text = nullptr;
      if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return url;
      parts += lower_case(text) + ' ';
      curl_free(text);
    }
    return parts;
  };
  return origin(first) == origin(second);
}

long status_of(CURL* curl) {
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

/// Hands a body to a sink. An exception can't pass through libcurl, so it waits here.
struct Receiver {
  CURL* curl;
  const HttpClient::Sink* sink;
  int64_t asked_offset;
  int64_t received = 0;
  std::exception_ptr error;

  static size_t receive(char* bytes, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Receiver*>(context);
    const long status = status_of(self.curl);
    if (status != 200 && status != 206) return size;  // The text of a redirect or an error.
    try {
      (*self.sink)((status == 206 ? self.asked_offset : 0) + self.received, {bytes, size});
    } catch (...) {
      self.error = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
    self.received += static_cast<int64_t>(size);
    return size;
  }
};

/// The seconds until a quota that is used up starts again. The header reads `"api";r=0;t=55`, where r is what remains.
/// It comes with every answer, so a quota with requests left is not the reason for a refusal.
std::optional<int64_t> rate_limit_reset(std::string header) {
  std::erase(header, ' ');
  for (const auto item : std::views::split(header, ',')) {
    const std::string quota = std::string(item.begin(), item.end()) + ';';
    const size_t time = quota.find(";t=");
    if (quota.find(";r=0;") == std::string::npos || time == std::string::npos) continue;
    return parse_integer(quota.substr(time + 3, quota.find(';', time + 1) - time - 3));
  }
  return std::nullopt;
}

HttpReply reply_of(CURL* curl) {
  HttpReply reply;
  reply.status = static_cast<int>(status_of(curl));
  reply.problem = fmt::format("HTTP status {}", reply.status);
  const char* location = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) reply.location = location;
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    reply.headers[lower_case(header->name)] = header->value;
  }
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  const std::optional<int64_t> reset = reply.status == 429 ? rate_limit_reset(reply.header("ratelimit")) : std::nullopt;
  reply.retry_after = std::chrono::seconds(std::max<int64_t>(reset.value_or(retry_after), 0));
  return reply;
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(HubSettings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) fail("can't start libcurl");
}

HttpReply HttpClient::head(std::string url) {
  std::string commit;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    HttpReply reply = request(url, 0, nullptr);
    if (commit.empty()) commit = reply.header("x-repo-commit");
    reply.headers["x-repo-commit"] = commit;
    if (reply.location.empty()) return reply;
    if (reply.headers.contains("x-linked-etag")) {
      reply.status = 200;
      reply.headers.erase("content-length");  // That of the redirect's own text.
      return reply;
    }
    url = reply.location;
  }
  return {.problem = "too many redirects"};
}

HttpReply HttpClient::get(std::string url, int64_t offset, const Sink& sink) {
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    HttpReply reply = request(url, offset, &sink);
    if (reply.location.empty()) return reply;
    url = reply.location;
  }
  return {.problem = "too many redirects"};
}

void HttpClient::back_off(const HttpReply& reply, int failures) const {
  std::this_thread::sleep_for(reply.retry_after + settings_.retry_delay * (1 << (failures - 1)));
}

void HttpClient::configure(const std::string& url, std::chrono::seconds timeout) {
  CURL* curl = curl_.get();
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) curl_easy_setopt(curl, option, text.c_str());
  };
  curl_easy_reset(curl);  // Connections stay open.
  set_text(CURLOPT_URL, url);
  set_text(CURLOPT_PROTOCOLS_STR, "http,https");
  set_text(CURLOPT_USERAGENT, "lockstep");
  set_text(CURLOPT_CAINFO, settings_.certificate_file);
  set_text(CURLOPT_CAPATH, settings_.certificate_folder);
  if (url.starts_with("http://")) set_text(CURLOPT_PROXY, settings_.plain_proxy);
  if (!settings_.token.empty() && same_origin(url, settings_.endpoint)) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set_text(CURLOPT_XOAUTH2_BEARER, settings_.token);
  }
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, long{timeout.count()});
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, long{timeout.count()});
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
}

HttpReply HttpClient::request(const std::string& url, int64_t offset, const Sink* sink) {
  CURL* curl = curl_.get();
  configure(url, sink != nullptr ? settings_.download_timeout : settings_.lookup_timeout);
  Receiver receiver{curl, sink, offset};
  if (sink != nullptr) {
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Receiver::receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 18);
    if (offset > 0) curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
  } else {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  }
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  if (receiver.error) std::rethrow_exception(receiver.error);
  if (result != CURLE_OK) return {.problem = detail[0] != '\0' ? detail.data() : curl_easy_strerror(result)};
  return reply_of(curl);
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const unsigned char letter : path) {
    const bool plain = std::isalnum(letter) != 0 ||
                       std::string_view("/-._~").find(static_cast<char>(letter)) != std::string_view::npos;
    escaped += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return escaped;
}

}  // namespace lockstep
