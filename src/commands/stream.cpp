#include "commands/stream.h"

#include <unistd.h>

#include "collective/leader.h"

namespace lockstep {
namespace {

/// The leader's next inputs, on every worker.
std::vector<Json> read_round(Answerer& answerer, int64_t most, const Group& group) {
  std::vector<Json> inputs;
  on_leader(group, [&] { inputs = answerer.read(most); });
  if (group.size() == 1) return inputs;
  return Json::parse(group.broadcast(Json(std::move(inputs)).dump())).get<std::vector<Json>>();
}

/// Worker `rank` answers the inputs from here to where the next worker's start.
int64_t share_start(int64_t count, int64_t rank, int64_t workers) { return count * std::min(rank, workers) / workers; }

}  // namespace

void stream_answers(Answerer& answerer, const Context& context, const std::function<void(std::string_view)>& write) {
  const at::NoGradGuard no_gradient;
  const Group& group = context.group;
  const int64_t workers = context.options.get<MachineOptions>().workers;
  // A bar would garble results that go to the same terminal.
  const bool shown = context.options.get<FileOptions>().output || isatty(STDOUT_FILENO) == 0;
  Progress progress(shown ? context.log : Log(), context.options.command().name, "inputs", 0);
  for (int64_t done = 0;;) {
    std::vector<Json> inputs = read_round(answerer, context.options.get<BatchOptions>().batch_size * workers, group);
    const int64_t count = std::ssize(inputs);
    if (count == 0) break;

    std::vector<Query> share;
    for (int64_t i = share_start(count, group.rank(), workers); i < share_start(count, group.rank() + 1, workers);
         ++i) {
      share.push_back({done + i, std::move(inputs[i])});
    }
    const std::vector<std::string> shares = group.gather(answerer.answer_in_lines(share));
    on_leader(group, [&] { std::ranges::for_each(shares, write); });
    done += count;
    progress.update(done);
  }
  answerer.finish();
}

}  // namespace lockstep
