#pragma once

#include <string_view>

#include "io/json.h"

namespace lockstep {

/// Goes before the name of a field of ours where a user's task has a metric of that name.
constexpr std::string_view kOwnPrefix = "lockstep_";

/// One object of a task's `metrics`, between fields of ours. Every line that holds both is made here, so that a field
/// which Lockstep gains can never replace a user's metric, nor be replaced: the metric keeps the name, and the field
/// takes kOwnPrefix.
Json with_own_fields(const Json& before, const Json& metrics, const Json& after = Json::object());

}  // namespace lockstep
