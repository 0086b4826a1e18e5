#include "lockstep/version.h"

#include "api/version.h"

namespace lockstep {

std::string_view version() { return kVersion; }

}  // namespace lockstep
