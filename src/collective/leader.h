#pragma once

#include <functional>

#include "collective/group.h"

namespace lockstep {

/// Runs `work` on the leader while the others wait. If it throws, every member throws.
inline void on_leader(const Group& group, const std::function<void()>& work) {
  group.together([&] {
    if (group.leads()) work();
  });
}

}  // namespace lockstep
