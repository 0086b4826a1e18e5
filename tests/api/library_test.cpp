// Predictions are compared with the program's in tests/end_to_end/test_python.py. This has what Python doesn't show.

#include <gmock/gmock.h>

#include <csignal>

#include "lockstep/model.h"
#include "lockstep/train.h"
#include "support/files.h"

namespace lockstep {
namespace {

using test::input_error;
using testing::ElementsAre;
using testing::HasSubstr;

std::filesystem::path example(std::string_view relative) { return test::test_data("../../examples") / relative; }

Options tiny_run(const std::filesystem::path& output) {
  return {{"model", example("tiny-model")},
          {"from_scratch", true},
          {"train", example("classify/train.csv")},
          {"max_length", 8},
          {"steps", 3},
          {"log_every", 1},
          {"threads", 1},
          {"output", output}};
}

TEST(Library, TrainsAndThenTellsOfTheModelAndOfEachInput) {
  const test::Scratch folder;
  std::vector<int> steps;
  const Json summary = train("classify", tiny_run(folder.path()),
                             {.on_metrics = [&](const Json& line) { steps.push_back(line["step"]); },
                              .on_note = [](std::string_view /*line*/) {}});
  EXPECT_EQ(summary["steps"], 3);
  EXPECT_THAT(steps, ElementsAre(1, 2, 3));

  const Model model(folder.path(), {{"threads", 1}, {"precision", "fp32"}});
  EXPECT_EQ(model.info().task, "classify");
  EXPECT_THAT(model.info().labels, ElementsAre("account", "billing", "delivery"));
  EXPECT_EQ(model.info().max_length, 8);
  EXPECT_EQ(model.info().pooling, "mean");
  EXPECT_EQ(model.predict({"a", "b"}).size(), 2);
  EXPECT_EQ(model.embed({"a"}).at(0).size(), 64);

  EXPECT_FALSE(model.check_for_predict("a a a a a a").truncated);
  EXPECT_TRUE(model.check_for_predict("a a a a a a a").truncated);
  EXPECT_EQ(model.check_for_embed("a a a a a a a").tokens, 9);
  EXPECT_EQ(model.tokenize({"a a a a a a a"}).at(0).size(), 9);
  EXPECT_EQ(model.check_for_predict({"a", "a"}).tokens, 5);
  EXPECT_EQ(input_error([&] { model.check_for_predict(3); }), "found 3, expected a text");
  EXPECT_THAT(input_error([&] { model.predict({"a", "caf\xE9"}); }), HasSubstr("input 1: the text is not UTF-8"));
}

TEST(Library, ThrowsTheProgramsMessage) {
  const test::Scratch folder;
  Options options = tiny_run(folder.path());
  options["epoch"] = 2;
  EXPECT_EQ(input_error([&] { train("classify", options); }),
            "--epoch: unknown option for `lockstep train classify`\n"
            "Did you mean --epochs? `lockstep train classify --help` lists the options.");
}

TEST(Library, HearsOfWarningsAndOfTheErrorsKindFromAnyNumberOfWorkers) {
  for (const int workers : {1, 2}) {
    const test::Scratch folder;
    Options options = tiny_run(folder.path());
    options["workers"] = workers;
    options["threads"] = 1000;
    options["train"] = "absent.csv";
    std::vector<std::string> notes;
    const Callbacks callbacks{.on_note = [&](std::string_view line) { notes.emplace_back(line); }};
    // A caller that ignores SIGCHLD gets no exit status.
    const auto handler = std::signal(SIGCHLD, workers == 1 ? SIG_IGN : SIG_DFL);
    EXPECT_THAT(input_error([&] { train("classify", options, callbacks); }), HasSubstr("absent.csv"));
    std::signal(SIGCHLD, handler);
    EXPECT_THAT(notes, testing::Contains(testing::StartsWith("warning: --threads 1000")));
    EXPECT_THAT(notes, testing::Not(testing::Contains(HasSubstr("absent.csv"))));
  }
}

}  // namespace
}  // namespace lockstep
