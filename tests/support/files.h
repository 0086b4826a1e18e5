#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace lockstep::test {

/// A fresh folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::filesystem::path& path() const { return path_; }
  /// Writes `bytes` to a file in the folder, and returns its path.
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

/// A file under tests/data.
std::filesystem::path test_data(std::string_view relative);

/// A file under ../shared/data. Call REQUIRE_SHARED_DATA() first.
std::filesystem::path shared_data(std::string_view relative);

bool running_in_ci();

/// The message of the InputError that `action` throws; a test failure if it throws none.
std::string input_error(const std::function<void()>& action);

}  // namespace lockstep::test

/// Skips the test where the real data is absent, or fails it under CI=true.
#define REQUIRE_SHARED_DATA()                                                    \
  if (!std::filesystem::exists(::lockstep::test::shared_data(""))) {             \
    if (::lockstep::test::running_in_ci()) FAIL() << "../shared/data is absent"; \
    GTEST_SKIP() << "../shared/data is absent";                                  \
  }
