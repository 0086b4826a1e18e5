#include "lockstep/version.h"

#include "base/version.h"

namespace lockstep {

std::string_view version() { return kVersion; }

}  // namespace lockstep
