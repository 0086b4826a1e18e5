// cluster_worker WORKERS SCENARIO [ARGUMENT...]

#include "cluster/launch.h"
#include "scenarios.h"

namespace lockstep::test {
namespace {

int run(const Arguments& arguments) {
  const int workers = std::stoi(arguments.at(0));
  if (workers != 1 && !Job::launched()) return launch_workers(workers, arguments);
  Scenarios scenarios = collective_scenarios();
  scenarios.merge(life_scenarios());
  Job job;
  try {
    scenarios.at(arguments.at(1))(job, {arguments.begin() + 2, arguments.end()});
    return job.finish(0);
  } catch (const std::exception& error) {
    return job.finish(error);
  }
}

}  // namespace
}  // namespace lockstep::test

int main(int count, char** values) {
  using namespace lockstep;
  try {
    return test::run({values + 1, values + count});
  } catch (const std::exception& error) {
    Log(Log::Style::plain).write("error: ", error.what());
    return exit_status(error);
  }
}
