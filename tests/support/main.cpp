// The `main` of every test program. It ends by listing the tests that did not run, and why.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

namespace {

/// Empty for a test that ran, or that a filter left out.
std::string reason_not_run(const testing::TestInfo& test) {
  if (test.is_reportable() && !test.should_run()) return "disabled; --gtest_also_run_disabled_tests runs it";
  for (int i = 0; i < test.result()->total_part_count(); ++i) {
    const testing::TestPartResult& part = test.result()->GetTestPartResult(i);
    if (part.skipped()) return *part.message() != '\0' ? part.message() : "no reason was given";
  }
  return "";
}

std::string tests_not_run(const testing::UnitTest& all) {
  std::string lines;
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const testing::TestInfo& test = *suite.GetTestInfo(j);
      std::string reason = reason_not_run(test);
      if (reason.ends_with('\n')) reason.pop_back();
      if (!reason.empty()) lines += std::string("  ") + suite.name() + '.' + test.name() + ": " + reason + '\n';
    }
  }
  return lines;
}

}  // namespace

int main(int argc, char** argv) {
  // Read first, since tests change the environment. ctest sets it, to list the tests of all programs together.
  const char* variable = std::getenv("LOCKSTEP_NOT_RUN");
  const std::string list = variable != nullptr ? variable : "";

  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  const std::string lines = tests_not_run(*testing::UnitTest::GetInstance());
  if (!lines.empty()) std::cout << "Not run here:\n" << lines;
  if (!list.empty()) std::ofstream(list, std::ios::app) << lines;
  return status;
}
