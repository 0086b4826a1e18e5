#include "store/hub/refusal.h"

#include "base/error.h"

namespace lockstep {
namespace {

bool is_gated(const HttpReply& reply) { return reply.header("x-error-code") == "GatedRepo"; }

/// The hub also answers 401 for a name that it does not know, so only its message tells.
bool is_bad_token(const HttpReply& reply) {
  const std::string message = reply.header("x-error-message");
  return reply.status == 401 &&
         (message == "Invalid credentials in Authorization header" || message.find("expired") != std::string::npos);
}

}  // namespace

void reject_if_denied(const HttpReply& reply, const std::string& model, const HubSettings& settings) {
  const std::string& hub = settings.endpoint;
  if (is_bad_token(reply) && !settings.token.empty()) {
    reject(
        "--model {}: {} does not accept your token, which has expired or is invalid ({})\n"
        "Put a new one in HF_TOKEN, or log in again. For a public model, HF_HUB_DISABLE_IMPLICIT_TOKEN=1 sends none.",
        model, hub, reply.problem);
  }
  if (is_gated(reply)) {
    reject("--model {}: this model is gated ({})\nAsk for access at {}/{}, and {}.", model, reply.problem, hub, model,
           settings.token.empty() ? "set HF_TOKEN" : "check that your token is valid and of that account");
  }
  if (const std::string message = reply.header("x-error-message"); reply.status == 403 && !message.empty()) {
    reject("--model {}: {} denies access ({}): {}\nCheck the model's page, and your token's permissions.", model, hub,
           reply.problem, message);
  }
}

std::string describe_failure(const HttpReply& reply) {
  if (is_bad_token(reply)) return reply.problem + ", the token has expired or is invalid";
  if (is_gated(reply)) return reply.problem + ", the model is gated";
  if (reply.retry_after.count() == 0) return reply.problem;
  return fmt::format("{}, {} to wait {} s", reply.problem, reply.status == 429 ? "a rate limit says" : "it says",
                     reply.retry_after.count());
}

}  // namespace lockstep
