#include "report/metric_names.h"

namespace lockstep {

Json with_own_fields(const Json& before, const Json& metrics, const Json& after) {
  Json line = Json::object();
  const auto add_own = [&](const Json& fields) {
    for (const auto& [key, value] : fields.items()) {
      std::string name = key;
      while (metrics.contains(name)) name.insert(0, kOwnPrefix);
      line[name] = value;
    }
  };
  add_own(before);
  line.update(metrics);
  add_own(after);
  return line;
}

}  // namespace lockstep
