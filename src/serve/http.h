#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "lockstep/options.h"

namespace lockstep {

enum class Status {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  not_found = 404,
  wrong_method = 405,
  too_large = 413,
  unprocessable = 422,
  wrong_model = 424,
  overloaded = 429,
  failed = 500,
  unavailable = 503,
};

struct HttpRequest {
  std::string_view method;
  std::string_view path;
  std::string authorization;
  /// Reads the body, so a request can be refused before it is held in memory. Throws a Refusal. Only a POST has one.
  std::function<std::string()> read_body;
};

/// Takes the next piece of a body. False once the client has gone, when there is no use in going on.
using Write = std::function<bool(std::string_view piece)>;

struct HttpResponse {
  Status status = Status::ok;
  std::string body;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;
  /// In place of `body`, for one that is too long to hold as text. It is called once, as the client reads.
  std::function<void(const Write&)> write_body;

  /// Turns `write_body` into `body`.
  void gather_body();
};

/// Why a request gets no answer.
class Refusal : public std::runtime_error {
 public:
  /// `type` is a literal: one of text-embeddings-inference's error types.
  Refusal(Status status, std::string_view type, const std::string& message)
      : std::runtime_error(message), status_(status), type_(type) {}

  std::string_view type() const { return type_; }
  /// With the body `{"error": ..., "error_type": ...}`.
  HttpResponse response() const;

 private:
  Status status_;
  std::string_view type_;
};

/// Throws a Refusal for a fault in the request.
template <typename... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(status, "Validation", fmt::format(format, std::forward<Args>(args)...));
}

/// Compact JSON. A model computes in fp32, so each fraction gets just the digits that tell one float from another.
std::string json_body(const Json& value);

}  // namespace lockstep
