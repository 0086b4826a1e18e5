#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep {

/// Starts a PMIx server on threads of this process, for the rest of its life. The `processes` ranks of the job called
/// `name`, all on this host, find each other through it. Returns the variables, as NAME=value, that each rank needs.
///
/// That is all that such a job needs of mpirun, which also listens on every interface, with no setting to stop it. This
/// server listens on loopback alone.
std::vector<std::vector<std::string>> start_pmix_server(const std::string& name, int processes,
                                                        const std::filesystem::path& folder);

}  // namespace lockstep
