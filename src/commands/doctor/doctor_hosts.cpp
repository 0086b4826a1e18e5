#include "commands/doctor/doctor_hosts.h"

#include <chrono>

#include "collective/silence.h"
#include "collective/storage.h"
#include "commands/agreement.h"

namespace lockstep {
namespace {

/// The lowest rank on each host, in order.
std::vector<int> first_ranks(const std::vector<std::string>& hosts) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    if (std::ranges::find(hosts, hosts[rank]) - hosts.begin() == rank) ranks.push_back(rank);
  }
  return ranks;
}

std::string ranks_on(const std::vector<std::string>& hosts, int first) {
  const int64_t count = std::ranges::count(hosts, hosts[first]);
  if (count == 1) return fmt::format("worker {}", first);
  const bool adjacent = std::count(&hosts[first], &hosts[first] + count, hosts[first]) == count;
  return adjacent ? fmt::format("workers {} to {}", first, first + count - 1) : count_of(count, "worker");
}

/// The shortest of several times for two members to send each other `bytes`, at once, as gradients travel.
Seconds time_swap(const Group& pair, int64_t bytes, int tries) {
  std::vector<char> halves(2 * bytes);
  Seconds best = Seconds::max();
  for (int attempt = 0; attempt < tries; ++attempt) {
    pair.barrier();
    const auto started = std::chrono::steady_clock::now();
    pair.wait_for(pair.start_all_gather(halves));
    pair.barrier();
    best = std::min<Seconds>(best, std::chrono::steady_clock::now() - started);
  }
  return Seconds(pair.max(best.count()));
}

Seconds time_small_sum(const Group& pair) {
  constexpr int kSums = 50;
  pair.barrier();
  const auto started = std::chrono::steady_clock::now();
  for (int sum = 0; sum < kSums; ++sum) pair.sum(sum);
  return Seconds(std::chrono::steady_clock::now() - started) / kSums;
}

std::string measure_link(const Group& pair) {
  // The message grows until it takes long enough to time, so that a slow link costs no more than a fast one.
  int64_t bytes = 256 << 10;
  while (bytes < (128 << 20) && time_swap(pair, bytes, 1) < Seconds(0.1)) bytes *= 2;
  const double rate = static_cast<double>(bytes) / time_swap(pair, bytes, 3).count();
  return fmt::format("{:.1f} MB/s each way, {:.0f} us to sum a number", rate / 1e6, time_small_sum(pair).count() * 1e6);
}

/// Each host and the next, in a ring, one pair at a time. A host with a poor link shows in both of its pairs.
Findings measure_links(const Group& group, const std::vector<std::string>& hosts, const std::vector<int>& firsts) {
  Findings findings;
  for (size_t link = 0; link < (firsts.size() == 2 ? 1 : firsts.size()); ++link) {
    const int from = firsts[link];
    const int to = firsts[(link + 1) % firsts.size()];
    const bool takes_part = group.rank() == from || group.rank() == to;
    const Group pair = group.split(takes_part ? 1 : 0);
    const std::vector<std::string> measured = group.gather(takes_part ? measure_link(pair) : "");
    if (group.leads()) findings.emplace_back(fmt::format("link {} - {}", hosts[from], hosts[to]), measured[from]);
  }
  return findings;
}

Findings check_as_a_run_would(const Context& context) {
  const auto& files = context.options.get<FileOptions>();
  const auto& model = context.options.get<ModelOptions>();
  const Group& group = context.group;
  group.confirm_same({{"--precision", context.options.get<MachineOptions>().precision}});
  confirm_same_model(model, ModelPart::all, group, context.log);
  confirm_same_files("--train", files.train, group);
  confirm_same_files("--valid", files.valid ? std::vector{*files.valid} : std::vector<std::string>(), group);
  if (files.output) confirm_shared_output(*files.output, group);
  return {{"agreement", fmt::format("ok: version, options{}{}", model.model ? ", model" : "",
                                    files.train.empty() && !files.valid ? "" : ", data")},
          {"storage", files.output ? "ok: every host shares " + *files.output : "not tried; add --output DIR"}};
}

}  // namespace

Findings examine_cluster(const Context& context, const std::string& machine) {
  const Group& group = context.group;
  const Findings checks = check_as_a_run_would(context);
  const std::vector<std::string> hosts = group.hosts();
  const std::vector<int> firsts = first_ranks(hosts);
  if (firsts.size() == 1) return context.options.get<FileOptions>().output ? checks : Findings();

  Findings findings;
  const std::vector<std::string> machines = group.gather(machine);
  for (const int rank : firsts) {
    if (group.leads()) findings.emplace_back("host " + hosts[rank], ranks_on(hosts, rank) + ", " + machines[rank]);
  }
  std::ranges::move(measure_links(group, hosts, firsts), std::back_inserter(findings));
  findings.insert(findings.end(), checks.begin(), checks.end());
  return findings;
}

}  // namespace lockstep
