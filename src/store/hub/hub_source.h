#pragma once

#include <memory>
#include <optional>
#include <string>

#include "store/hub/settings.h"
#include "store/model_source.h"

namespace lockstep {

/// A model on the hub, held at the commit that `revision`, or else `main`, names now; or at the one that it named
/// last, if the hub is out of reach. Throws an InputError if there is no such model or revision, and an Error that says
/// "can't reach" if there is no way to tell.
std::unique_ptr<ModelSource> open_hub_model(const std::string& model, const std::optional<std::string>& revision,
                                            const HubSettings& settings, const Log& log);

}  // namespace lockstep
