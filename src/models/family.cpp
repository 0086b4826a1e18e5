#include "models/family.h"

#include <algorithm>
#include <array>

namespace lockstep {

std::span<const Family> families() {
  static constexpr auto kFamilies = std::to_array<Family>({
      {.name = "bert", .class_stem = "Bert"},
      {.name = "albert", .class_stem = "Albert", .shares_layers = true},
      {.name = "electra", .class_stem = "Electra", .has_dense_classifier = true},
      {.name = "roformer", .class_stem = "RoFormer", .positions = PositionScheme::rotary, .has_dense_classifier = true},
      {.name = "nezha", .class_stem = "Nezha", .positions = PositionScheme::relative},
  });
  return kFamilies;
}

const Family* family_named(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace lockstep
