#include "serve/http.h"

#include <cmath>
#include <iterator>
#include <utility>

namespace lockstep {
namespace {

void append_json(std::string& text, const Json& value) {
  if (value.is_structured()) {
    text += value.is_object() ? '{' : '[';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) text += ',';
      if (value.is_object()) text += json_body(item.key()) + ':';
      append_json(text, *item);
    }
    text += value.is_object() ? '}' : ']';
  } else if (value.is_number_float() && std::isfinite(value.get<float>())) {
    const size_t start = text.size();
    fmt::format_to(std::back_inserter(text), "{}", value.get<float>());
    if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
  } else {
    text += value.dump(-1, ' ', false, Json::error_handler_t::replace);  // A message may quote bytes that aren't UTF-8.
  }
}

}  // namespace

void HttpResponse::gather_body() {
  if (!write_body) return;
  std::exchange(write_body, nullptr)([&](std::string_view piece) {
    body += piece;
    return true;
  });
}

HttpResponse Refusal::response() const {
  HttpResponse response{.status = status_, .body = json_body({{"error", what()}, {"error_type", type_}})};
  if (status_ == Status::unauthorized) response.headers["WWW-Authenticate"] = "Bearer";
  if (status_ == Status::overloaded) response.headers["Retry-After"] = "1";
  return response;
}

std::string json_body(const Json& value) {
  std::string text;
  append_json(text, value);
  return text;
}

}  // namespace lockstep
