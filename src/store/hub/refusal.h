#pragma once

#include <string>

#include "store/hub/http.h"

namespace lockstep {

/// Throws an InputError if `reply` says that the token is bad, or that `model` is gated or otherwise closed to it. A
/// refusal that gives no such reason may only mean a wrong name, and is left to the caller.
void reject_if_denied(const HttpReply& reply, const std::string& model, const HubSettings& settings);

/// What went wrong, in a few words, with any reason or time that the hub gave.
std::string describe_failure(const HttpReply& reply);

}  // namespace lockstep
