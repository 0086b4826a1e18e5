// One program for all the targets. $LOCKSTEP_FUZZ_TARGET chooses one; without it, the program lists them.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "fuzz/targets.h"
#include "io/files.h"

extern "C" int LLVMFuzzerRunDriver(int* count, char*** arguments, int (*run)(const uint8_t* data, size_t size));

namespace {

const lockstep::fuzz::Target* chosen = nullptr;

int run_one(const uint8_t* data, size_t size) {
  chosen->reads({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace

/// The last argument is an input to run again, or the folder of the corpus, which gets the seeds.
int main(int count, char** arguments) {
  const auto targets = lockstep::fuzz::targets();
  const char* name = std::getenv("LOCKSTEP_FUZZ_TARGET");
  const auto found = std::ranges::find(targets, name != nullptr ? name : "", &lockstep::fuzz::Target::name);
  if (found == targets.end()) {
    for (const auto& target : targets) fmt::print("{}\n", target.name);
    return name != nullptr ? 2 : 0;
  }
  chosen = &*found;
  const std::filesystem::path corpus = arguments[count - 1];
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    if (is_directory(corpus)) lockstep::write_file(corpus / fmt::format("seed-{}", number++), seed);
  }
  return LLVMFuzzerRunDriver(&count, &arguments, run_one);
}
