#pragma once

#include <exception>

#include "base/error.h"

namespace lockstep {

constexpr int kFailureStatus = 1;
constexpr int kBadInputStatus = 2;
constexpr int kSignalStatus = 128;  ///< Plus the signal.

inline int exit_status(const std::exception& error) {
  if (const auto* stop = dynamic_cast<const Interrupted*>(&error)) return kSignalStatus + stop->signal();
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

}  // namespace lockstep
