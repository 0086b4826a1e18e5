#include "support/files.h"

#include <cstdlib>

#include "base/error.h"
#include "io/files.h"

namespace lockstep::test {

namespace fs = std::filesystem;

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "lockstep-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw Error("can't make a scratch folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const std::string& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  write_file(file, bytes);
  return file;
}

fs::path test_data(std::string_view relative) { return fs::path(LOCKSTEP_SOURCE_DIR) / "tests/data" / relative; }

fs::path shared_data(std::string_view relative) {
  return fs::path(LOCKSTEP_SOURCE_DIR).parent_path() / "shared/data" / relative;
}

bool running_in_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

std::string input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected an InputError";
  return "";
}

}  // namespace lockstep::test
