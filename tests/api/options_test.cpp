#include "models/options.h"

#include <gmock/gmock.h>

#include <set>

#include "commands/invocation.h"
#include "optim/options.h"
#include "options/config_file.h"
#include "support/files.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

OptionValues options_from(Words words, const std::vector<Given>& stored = {}) {
  words.insert(words.begin(), {"--train", "a.csv", "--output", "out"});
  Invocation invocation{{"train", "classify"}};
  invocation.request = Request::parse(invocation.defaults(), words);
  return invocation.resolve(stored);
}

std::string refusal(const Words& words) {
  return test::input_error([&] { options_from(words); });
}

TEST(Request, TakesEverySpellingOfAFlag) {
  const OptionValues options = options_from({"--batch_size=8", "--seed", "-3", "--no-header", "--no_bias_correction",
                                             "--train", "b.csv", "c.csv", "--recompute", "--lr", "2e-5"});
  EXPECT_EQ(options.get<BatchOptions>().batch_size, 8);
  EXPECT_EQ(options.get<RunOptions>().seed, -3);
  EXPECT_EQ(options.get<InputOptions>().header, false);
  EXPECT_FALSE(options.get<OptimizerOptions>().bias_correction);
  EXPECT_TRUE(options.get<ModelOptions>().recompute);
  EXPECT_EQ(options.get<OptimizerOptions>().lr, 2e-5);
  EXPECT_THAT(options.get<FileOptions>().train, ElementsAre("a.csv", "b.csv", "c.csv"));
}

TEST(Request, FlagsWinOverTheConfigFileAndThatOverDefaults) {
  const test::Scratch scratch;
  const std::string config = scratch.write("run.toml", "epochs = 5\nseed = 1\n[batch]\nbatch_size = 4\n");
  const OptionValues options = options_from({"--steps", "9", "--seed", "2", "--config", config},
                                            {{"batch-size", {"64"}}, {"patience", {"2"}}, {"valid", {"v"}}});
  EXPECT_EQ(options.get<LengthOptions>().steps, 9);
  EXPECT_EQ(options.get<LengthOptions>().epochs, std::nullopt);
  EXPECT_EQ(options.get<RunOptions>().seed, 2);
  EXPECT_EQ(options.get<BatchOptions>().batch_size, 4);
  EXPECT_EQ(options.get<LengthOptions>().patience, 2);
}

TEST(Request, AWrittenConfigReadsBackTheSame) {
  const test::Scratch scratch;
  const OptionValues first = options_from(
      {"--lr", "3.3e-5", "--delimiter", "\t", "--text-column", "say \"é\"\\", "--no-lower-case", "--overwrite"});
  const Words again = {"--config", scratch.write("run.toml", write_config(first))};
  const OptionValues second = options_from(again);
  EXPECT_EQ(second.get<OptimizerOptions>().lr, 3.3e-5);
  EXPECT_EQ(second.get<InputOptions>().text_column, "say \"é\"\\");
  EXPECT_FALSE(second.get<RunOptions>().overwrite);
  EXPECT_EQ(write_config(second), write_config(first));
}

TEST(Request, AnUnknownOptionSuggestsTheNearest) {
  EXPECT_THAT(refusal({"--batchsize", "8"}), AllOf(HasSubstr("--batchsize"), HasSubstr("Did you mean --batch-size?")));
  const test::Scratch scratch;
  EXPECT_THAT(refusal({"--config", scratch.write("run.toml", "seed = 1\nepoch = 2\n")}),
              AllOf(HasSubstr("run.toml:2"), HasSubstr("Did you mean epochs?")));
}

TEST(Request, ABadValueNamesItsFlag) {
  const std::vector<Words> cases = {{"--batch-size", "0"}, {"--batch-size", "1.5"}, {"--batch-size"},
                                    {"--lr", "nan"},       {"--lr", "1", "2"},      {"--dropout", "1"},
                                    {"--head", "crf"},     {"--head", "cls|nsp"},   {"--resume", "maybe"},
                                    {"--model", ""},       {"--patience", "2"}};
  for (const Words& words : cases) EXPECT_THAT(refusal(words), HasSubstr(words[0]));
}

TEST(Request, OptionsThatClashAreBothNamed) {
  for (const Words& words :
       {Words{"--batch-size", "8", "--grad-accum-steps", "16"}, Words{"--epochs", "1", "--steps", "2"}}) {
    EXPECT_THAT(refusal(words), AllOf(HasSubstr(words[0]), HasSubstr(words[2])));
  }
}

TEST(Declarations, NoCommandHasTwoOptionsOfOneName) {
  for (const char* name : {"train", "evaluate", "predict", "embed", "tokenize", "doctor"}) {
    const OptionValues options = Invocation{{name, "classify"}}.defaults();
    std::set<std::string_view> seen;
    for (const Option& option : options.options()) EXPECT_TRUE(seen.insert(option.name).second) << option.name;
  }
}

}  // namespace
}  // namespace lockstep
