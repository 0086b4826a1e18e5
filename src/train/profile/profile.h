#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collective/group.h"
#include "ops/operations.h"

namespace lockstep {

/// Where one worker's time goes. Sections nest, and a moment counts for the innermost alone. Time spent waiting for
/// other workers counts for none of them. A GPU is waited for at every edge of a section, which slows the run down.
class Profile {
 public:
  /// Is open while it lives. With a null profile it does nothing.
  class Section {
   public:
    Section(Profile* profile, std::string_view name);
    ~Section();
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;

   private:
    Profile* profile_;
  };

  Profile(at::Device device, Group group) : device_(device), group_(std::move(group)) {}

  void open(std::string_view name);
  void close();
  /// Whether any section is open.
  bool running() const { return !open_.empty(); }
  /// A line for each section, the longest first, with its time in one of `steps` steps and its share.
  std::string table(int64_t steps) const;

 private:
  void charge_innermost();

  at::Device device_;
  Group group_;
  std::vector<std::string> open_;
  std::map<std::string, double> seconds_;
  std::chrono::steady_clock::time_point last_charge_;
  double waited_ = 0;  ///< The group's total at the last charge.
};

/// The same operations, each with a section for its forward and one for its backward pass while the profile runs.
std::unique_ptr<Operations> make_timed_operations(std::shared_ptr<Operations> operations,
                                                  std::shared_ptr<Profile> profile);

}  // namespace lockstep
