#include "launch/supervisor/pmix_server.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <ranges>

#include "base/error.h"
#include "collective/host.h"
#include "collective/installation.h"

// Neither conda's Open MPI nor pip's comes with PMIx's headers. The types, numbers and keys here are those of the PMIx
// Standard, and of its stable ABI.

namespace lockstep {
namespace {

enum class PmixType : uint16_t { boolean = 1, string = 3, uint16 = 13, uint32 = 14, data_array = 39, rank = 40 };

/// pmix_data_array_t, here always of pmix_info_t.
struct PmixArray {
  uint16_t type = 0;
  size_t size = 0;
  void* items = nullptr;
};

/// pmix_proc_t.
struct PmixProcess {
  std::array<char, 256> name{};
  uint32_t rank = 0;
};

/// Open MPI's own copy, which lies beside it in a conda environment, and in a folder of its own in pip's wheel.
void* pmix_library() {
  static void* const library = [] {
    const std::filesystem::path folder = installed(LOCKSTEP_MPI_LIBRARY).parent_path();
    const std::filesystem::path name = "libpmix.so.2";
    for (const std::filesystem::path& path : {folder / "openmpi" / name, folder / name, name}) {
      if (void* found = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL)) return found;
    }
    fail("can't load Open MPI's PMIx: {}\nInstall Lockstep again, or add its folder to LD_LIBRARY_PATH.", dlerror());
  }();
  return library;
}

template <typename Result, typename... Arguments>
Result pmix_call(const char* function, Arguments... arguments) {
  void* address = dlsym(pmix_library(), function);
  if (address == nullptr) fail("libpmix has no {}\nUse the Open MPI of Lockstep's environment.", function);
  return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

/// For a function that returns a status. Given no callback, each waits until it is done.
template <typename... Arguments>
void pmix(const char* function, Arguments... arguments) {
  constexpr int kOperationSucceeded = -157;
  const int status = pmix_call<int>(function, arguments...);
  if (status != 0 && status != kOperationSucceeded) {
    fail("{} failed: {}", function, pmix_call<const char*>("PMIx_Error_string", status));
  }
}

/// Keys and their values. Like the server, they are never freed.
class PmixInfo {
 public:
  PmixInfo& add(const char* key, const std::string& value) { return add(key, value.c_str(), PmixType::string); }
  PmixInfo& add(const char* key, uint16_t value) { return add(key, &value, PmixType::uint16); }
  PmixInfo& add(const char* key, uint32_t value) { return add(key, &value, PmixType::uint32); }
  PmixInfo& add(const char* key, const PmixArray& value) { return add(key, &value, PmixType::data_array); }
  PmixInfo& add(const char* key, const void* value, PmixType type) {
    pmix("PMIx_Info_list_add", list_, key, value, type);
    return *this;
  }

  PmixArray array() const {
    PmixArray array;
    pmix("PMIx_Info_list_convert", list_, &array);
    return array;
  }

 private:
  void* list_ = pmix_call<void*>("PMIx_Info_list_start");
};

/// What Open MPI asks of its launcher.
PmixArray describe_job(uint32_t processes, const std::string& folder) {
  PmixInfo job;
  for (const char* key : {"pmix.job.size", "pmix.univ.size", "pmix.max.size", "pmix.local.size"})
    job.add(key, processes);
  job.add("pmix.lpeers", fmt::to_string(fmt::join(std::views::iota(0U, processes), ",")));
  job.add("pmix.tmpdir", folder).add("pmix.nsdir", folder);
  for (uint32_t rank = 0; rank < processes; ++rank) {
    PmixInfo process;
    process.add("pmix.rank", &rank, PmixType::rank).add("pmix.hname", host_name());
    for (const char* key : {"pmix.lrank", "pmix.nrank"}) process.add(key, static_cast<uint16_t>(rank));
    job.add("pmix.pdata", process.array());
  }
  return job.array();
}

}  // namespace

std::vector<std::vector<std::string>> start_pmix_server(const std::string& name, int processes,
                                                        const std::filesystem::path& folder) {
  // pmix_server_module_t, with room to spare. Among local ranks the library needs none of its host's functions.
  static std::array<void*, 128> no_functions{};
  PmixInfo server;
  server.add("pmix.srvr.tmpdir", folder.string()).add("pmix.sys.tmpdir", folder.string());
  // Open MPI sends its own error messages to the server, which drops them unless it is told to print them.
  const bool yes = true;
  for (const char* key : {"pmix.srv.gway", "pmix.iof.local"}) server.add(key, &yes, PmixType::boolean);
  const PmixArray settings = server.array();
  pmix("PMIx_server_init", no_functions.data(), settings.items, settings.size);

  PmixProcess process;
  name.copy(process.name.data(), process.name.size() - 1);
  const PmixArray job = describe_job(processes, folder);
  pmix("PMIx_server_register_nspace", process.name.data(), processes, job.items, job.size, nullptr, nullptr);

  std::vector<std::vector<std::string>> variables(processes);
  for (std::vector<std::string>& own : variables) {
    pmix("PMIx_server_register_client", &process, geteuid(), getegid(), nullptr, nullptr, nullptr);
    char** entries = nullptr;
    pmix("PMIx_server_setup_fork", &process, &entries);
    for (; *entries != nullptr; ++entries) own.emplace_back(*entries);
    ++process.rank;
  }
  return variables;
}

}  // namespace lockstep
