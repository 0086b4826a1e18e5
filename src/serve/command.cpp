#include "serve/command.h"

#include <thread>

#include "launch/signals.h"
#include "serve/server.h"

namespace lockstep {
namespace {

/// The options that the user gave and that concern the model. For the others, its own folder has the defaults.
Options model_options(const Request& request, const Settings& settings) {
  Options options;
  for (const std::vector<Given>* source : {&request.config, &request.flags}) {
    for (const Given& given : *source) {
      bool negated = false;
      const Option& option = *find_option(request.command, given.name, negated);
      const std::string name(option.name);
      if (name != "model" && (find_option({"predict"}, name, negated) || find_option({"embed"}, name, negated))) {
        options[name] = Json::parse(*show_value(option, settings));
      }
    }
  }
  return options;
}

bool is_loopback(const std::string& host) { return host.starts_with("127.") || host == "localhost" || host == "::1"; }

}  // namespace

void run_serve(const Request& request, const Job& job) {
  job.world().together([&] {
    if (job.world().size() > 1) reject("`lockstep serve` is one process\nStart it without mpirun or srun.");
  });
  const Settings settings = request.resolve({});
  auto server = std::make_unique<Server>(ServerOptions{.model = *settings.model,
                                                       .model_options = model_options(request, settings),
                                                       .host = settings.host,
                                                       .port = static_cast<int>(settings.port),
                                                       .api_key = settings.api_key,
                                                       .max_body_bytes = settings.max_body_bytes,
                                                       .max_queue = settings.max_queue});
  const StopSignals signals;
  if (!settings.api_key && !is_loopback(settings.host)) {
    job.log().warn("--host {} lets other machines use the model, and there is no --api-key", settings.host);
  }
  job.log().note("listening on {}", server->url());
  while (signals.received() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  job.log().note("stopping, once the requests that have come are answered");
  server.reset();  // While a second SIGTERM still can't cut it short.
}

}  // namespace lockstep
