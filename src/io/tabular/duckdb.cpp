// conda-forge has no header for this version, so the little that is used of DuckDB's stable C API is declared here.
#include "io/tabular/duckdb.h"

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <span>

#include "base/error.h"

namespace lockstep {

using DuckResult = std::array<uint64_t, 6>;  ///< duckdb_result

/// duckdb_string_t. Up to 12 bytes lie within it.
struct DuckString {
  uint32_t size;
  std::array<char, 12> rest;
};

namespace {

void* duckdb_library() {
  static void* const kLibrary = dlopen("libduckdb.so", RTLD_NOW | RTLD_LOCAL);
  if (kLibrary == nullptr)
    fail("Parquet files need libduckdb.so, which could not be loaded\nInstall libduckdb from conda-forge.");
  return kLibrary;
}

/// Handles are `void*`, and a `duckdb_state` is an int that is 0 for success.
template <typename Result = void, typename... Args>
Result duckdb_call(const char* function, Args... args) {
  void* address = dlsym(duckdb_library(), function);
  if (address == nullptr) fail("libduckdb.so has no {}\nInstall version 1.5 or later.", function);
  return reinterpret_cast<Result (*)(Args...)>(address)(args...);
}

}  // namespace

struct DuckDb::State {
  std::function<void(std::string_view)> reject;
  void* database = nullptr;
  void* connection = nullptr;
  void* statement = nullptr;
  DuckResult result{};
  void* chunk = nullptr;
  std::span<DuckString> values;  ///< What is left of the chunk.

  void end_query() {
    values = {};
    duckdb_call("duckdb_destroy_data_chunk", &chunk);
    duckdb_call("duckdb_destroy_result", &result);
    duckdb_call("duckdb_destroy_prepare", &statement);
  }

  void check_result() {
    if (const auto* error = duckdb_call<const char*>("duckdb_result_error", &result)) reject(error);
  }
};

DuckDb::DuckDb(std::function<void(std::string_view)> reject) : state_(std::make_unique<State>(std::move(reject))) {
  void* config = nullptr;
  int status = duckdb_call<int>("duckdb_create_config", &config);
  for (const auto& [name, value] :
       std::initializer_list<std::array<const char*, 2>>{{"threads", "1"},
                                                         {"memory_limit", "4GB"},
                                                         {"temp_directory", ""},
                                                         {"enable_external_file_cache", "false"},
                                                         {"autoinstall_known_extensions", "false"},
                                                         {"autoload_known_extensions", "false"}}) {
    status |= duckdb_call<int>("duckdb_set_config", config, name, value);
  }
  status |= duckdb_call<int>("duckdb_open_ext", ":memory:", &state_->database, config, nullptr);
  duckdb_call("duckdb_destroy_config", &config);
  status |= duckdb_call<int>("duckdb_connect", state_->database, &state_->connection);
  if (status != 0) fail("DuckDB could not start");
}

DuckDb::~DuckDb() {
  state_->end_query();
  duckdb_call("duckdb_disconnect", &state_->connection);
  duckdb_call("duckdb_close", &state_->database);
}

void DuckDb::query(const std::string& sql) {
  State& state = *state_;
  state.end_query();
  if (duckdb_call<int>("duckdb_prepare", state.connection, sql.c_str(), &state.statement) != 0) {
    state.reject(duckdb_call<const char*>("duckdb_prepare_error", state.statement));
  }
  duckdb_call<int>("duckdb_execute_prepared_streaming", state.statement, &state.result);
  state.check_result();
}

std::optional<std::string_view> DuckDb::next() {
  State& state = *state_;
  while (state.values.empty()) {
    if (state.statement == nullptr) return std::nullopt;
    duckdb_call("duckdb_destroy_data_chunk", &state.chunk);
    state.chunk = duckdb_call<void*>("duckdb_fetch_chunk", state.result);
    if (state.chunk == nullptr) {
      state.check_result();
      state.end_query();
      return std::nullopt;
    }
    auto* column = duckdb_call<void*>("duckdb_data_chunk_get_vector", state.chunk, uint64_t{0});
    state.values = {duckdb_call<DuckString*>("duckdb_vector_get_data", column),
                    duckdb_call<uint64_t>("duckdb_data_chunk_get_size", state.chunk)};
  }
  DuckString& value = state.values.front();
  state.values = state.values.subspan(1);
  return std::string_view(duckdb_call<const char*>("duckdb_string_t_data", &value), value.size);
}

}  // namespace lockstep
