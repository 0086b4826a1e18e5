#include "commands/stream.h"

#include <unistd.h>

#include "collective/leader.h"

namespace lockstep {
namespace {

/// The leader's next inputs, on every worker. The leader gets what is `kept` of each.
std::vector<Json> read_round(Answerer& answerer, int64_t most, const Group& group, std::vector<Json>& kept) {
  std::vector<Json> inputs;
  on_leader(group, [&] {
    for (InputRow& row : answerer.read(most)) {
      inputs.push_back(std::move(row.input));
      kept.push_back(std::move(row.kept));
    }
  });
  if (group.size() == 1) return inputs;
  return Json::parse(group.broadcast(Json(std::move(inputs)).dump())).get<std::vector<Json>>();
}

/// Worker `rank` answers the inputs from here to where the next worker's start.
int64_t share_start(int64_t count, int64_t rank, int64_t workers) { return count * std::min(rank, workers) / workers; }

/// In CBOR, which keeps every bit of a number.
std::string packed_answers(std::vector<Json> answers) {
  std::string bytes;
  Json::to_cbor(Json(std::move(answers)), bytes);
  return bytes;
}

std::vector<Answer> unpacked_answers(std::span<const std::string> shares, std::vector<Json> kept) {
  std::vector<Answer> answers;
  for (const std::string& share : shares) {
    for (Json& value : Json::from_cbor(share)) {
      // A user's own task may answer with a bare value.
      answers.push_back(
          {value.is_object() ? std::move(value) : Json{{"answer", value}}, std::move(kept.at(answers.size()))});
    }
  }
  return answers;
}

}  // namespace

void stream_answers(Answerer& answerer, const Context& context, std::optional<AnswerOutput>& output) {
  const at::NoGradGuard no_gradient;
  const Group& group = context.group;
  const int64_t workers = context.options.get<MachineOptions>().workers;
  // A bar would garble results that go to the same terminal.
  const bool shown = context.options.get<FileOptions>().output || isatty(STDOUT_FILENO) == 0;
  Progress progress(shown ? context.log : Log(), context.options.command().name, "inputs", 0);
  const bool in_lines = AnswerOutput::takes_lines(context.options);
  if (output && !in_lines) output->start(answerer.example_answer());
  for (int64_t done = 0;;) {
    std::vector<Json> kept;
    std::vector<Json> inputs =
        read_round(answerer, context.options.get<BatchOptions>().batch_size * workers, group, kept);
    const int64_t count = std::ssize(inputs);
    if (count == 0) break;

    std::vector<Query> share;
    for (int64_t i = share_start(count, group.rank(), workers); i < share_start(count, group.rank() + 1, workers);
         ++i) {
      share.push_back({done + i, std::move(inputs[i])});
    }
    const std::vector<std::string> shares =
        group.gather(in_lines ? answerer.answer_in_lines(share) : packed_answers(answerer.answer(share)));
    on_leader(group, [&] {
      if (!in_lines) return output->write(unpacked_answers(shares, std::move(kept)));
      for (const std::string& lines : shares) output->write_lines(lines);
    });
    done += count;
    progress.update(done);
  }
  answerer.finish();
  on_leader(group, [&] { output->finish(); });
}

}  // namespace lockstep
