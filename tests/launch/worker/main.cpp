// [TIMEOUT=SECONDS] [RESTARTS=N] cluster_worker WORKERS SCENARIO [ARGUMENT...]

#include <cstdlib>

#include "launch/launch.h"
#include "scenarios.h"

namespace lockstep::test {
namespace {

int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : std::stoi(text);
}

int run(const Arguments& arguments) {
  const int workers = std::stoi(arguments.at(0));
  const Launch launch{.arguments = arguments,
                      .processes = workers,
                      .timeout = Seconds(number_in("TIMEOUT", 300)),
                      .max_restarts = number_in("RESTARTS", 0)};
  if (workers != 1 && !Job::launched()) return launch_workers(launch);
  Scenarios scenarios = collective_scenarios();
  scenarios.merge(life_scenarios());
  Job job;
  job.watch(launch.timeout);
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
