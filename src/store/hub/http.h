#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "store/hub/settings.h"

namespace lockstep {

/// The hub's rate limits last five minutes. Nobody is kept waiting for much more than that.
constexpr std::chrono::seconds kLongestWait{600};

struct HttpReply {
  int status = 0;                              ///< 0 where no whole answer came.
  std::string problem;                         ///< For a message: what libcurl reported, or else the status.
  std::string location;                        ///< The whole address that a redirect points to.
  std::map<std::string, std::string> headers;  ///< By lower-case name.
  std::chrono::seconds retry_after{0};         ///< From RateLimit or Retry-After; 0 where they give no time.

  /// Empty if it is absent.
  std::string header(const std::string& name) const;
  bool succeeded() const { return status == 200 || status == 206; }
  /// Whether the same request may succeed a little later.
  bool worth_retrying() const {
    return (status == 0 || status == 408 || status == 429 || status >= 500) && retry_after <= kLongestWait;
  }
};

/// Requests to the hub and to wherever it redirects. The token goes only to the endpoint's own scheme, host and port.
class HttpClient {
 public:
  /// Takes each part of a body, with its position in the file.
  using Sink = std::function<void(int64_t offset, std::string_view bytes)>;

  explicit HttpClient(HubSettings settings);

  const HubSettings& settings() const { return settings_; }
  /// Follows redirects, up to one that describes the file itself (X-Linked-Etag). That one counts as status 200.
  HttpReply head(std::string url);
  /// Follows redirects, and asks for the bytes from `offset` on. A server may send them from 0 instead.
  HttpReply get(std::string url, int64_t offset, const Sink& sink);
  /// Sleeps for as long as `reply` asks, and then for a time that doubles with each failure in a row.
  void back_off(const HttpReply& reply, int failures) const;

 private:
  /// One hop. With no sink, it is a HEAD request.
  HttpReply request(const std::string& url, int64_t offset, const Sink* sink);
  void configure(const std::string& url, std::chrono::seconds timeout);

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

/// Percent-encodes a path, keeping its slashes.
std::string escape_path(std::string_view path);

}  // namespace lockstep
