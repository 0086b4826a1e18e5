#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <string>

namespace lockstep {

/// Inputs, predictions and metrics, in the shapes that the `lockstep` program reads and prints.
using Json = nlohmann::ordered_json;

/// The program's options by name, without the dashes in front: `{{"model", "runs/first"}, {"batch_size", 8}}`. A switch
/// is true or false, several files are a list, and null leaves an option out.
using Options = std::map<std::string, Json>;

}  // namespace lockstep
