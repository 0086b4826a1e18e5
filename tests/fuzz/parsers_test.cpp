// Seeded properties of the parsers: damage is refused or read within the contract, and what is written is read back.
// Random tables and random texts are in records_test.cpp and tokenizer_test.cpp.
#include <gmock/gmock.h>

#include "base/random.h"
#include "data/graph/edges/edge_list.h"
#include "data/tagged/tagged.h"
#include "fuzz/targets.h"
#include "store/foreign/tensorflow/protobuf.h"
#include "store/foreign/tensorflow/tensor_bundle.h"
#include "store/foreign/tensorflow/tfrecord.h"
#include "support/files.h"
#include "support/memory_file.h"

namespace lockstep::fuzz {
namespace {

std::string mutated(std::string input, const Random& random) {
  for (uint64_t edit = random.below(3, 0) + 1; edit > 0 && input.size() > 1; --edit) {
    const Random draws = random(edit);
    const size_t at = 1 + draws.below(input.size() - 1, 0);
    const size_t length = 1 + draws.below(8, 1);
    switch (draws.below(5, 2)) {
      case 0:
        input[at] = static_cast<char>(draws.bits(3));
        break;
      case 1:
        input.replace(at, length, length, '\xFF');
        break;
      case 2:
        input.erase(at, length);
        break;
      case 3:
        input.insert(at, input.substr(draws.below(input.size(), 3), length));
        break;
      default:
        input.resize(at);
    }
  }
  return input;
}

class Parser : public testing::TestWithParam<size_t> {};

TEST_P(Parser, RefusesDamageAsBadInputOrReadsItWithinItsContract) {
  const Target& target = targets()[GetParam()];
  const std::vector<std::string> seeds = target.seeds();
  EXPECT_GT(2 * std::ranges::count_if(seeds, [&](const std::string& seed) { return target.reads(seed); }),
            seeds.size());
  constexpr int kTrials = 1000;
  int read = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::string input = mutated(seeds[trial % seeds.size()], Random(trial));
    ASSERT_NO_THROW(read += target.reads(input) ? 1 : 0) << testing::PrintToString(input);
  }
  EXPECT_GT(read, 0);
  EXPECT_LT(read, kTrials);
}

INSTANTIATE_TEST_SUITE_P(Each, Parser, testing::Range<size_t>(0, targets().size()),
                         [](const auto& each) { return std::string(targets()[each.param].name); });

template <typename T>
const T& one_of(const std::vector<T>& choices, const Random& random, uint64_t counter) {
  return choices[random.below(choices.size(), counter)];
}

TEST(RoundTrip, RandomSentencesSurviveConll) {
  const std::vector<std::string> words = {"Ada", "\"", "#tag", "北", "1,5", "O", "it's", "é"};
  const std::vector<std::string> tags = {"O", "B-PER", "I-PER", "B-LOC"};
  for (uint64_t seed = 0; seed < 100; ++seed) {
    std::vector<std::string> expected;
    std::string file;
    for (uint64_t line = 0; line < 40; ++line) {
      const Random random = Random(seed)(line);
      if (line == 0 || random.below(5, 0) == 0) file += expected.emplace_back() + (line == 0 ? "" : "\n");
      expected.back() += one_of(words, random, 1) + "/" + one_of(tags, random, 2) + " ";
      file += one_of(words, random, 1) + (seed % 2 == 0 ? " " : "\t") + one_of(tags, random, 2) + "\n";
    }
    std::vector<std::string> actual;
    for (const TaggedSentence& sentence : read_tagged(test::MemoryFile(file).path(), {}).sentences) {
      actual.emplace_back();
      for (size_t i = 0; i < sentence.words.size(); ++i)
        actual.back() += sentence.words[i] + "/" + sentence.tags[i].name() + " ";
    }
    ASSERT_EQ(actual, expected) << file;
  }
}

TEST(RoundTrip, RandomEdgesSurviveEveryDelimiter) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Random random(seed);
    const std::string delimiter = one_of<std::string>({" ", "  ", "\t", ",", ";", ", "}, random, 0);
    std::string file = seed % 2 == 0 ? "source" + delimiter + "target\n" : "";
    std::vector<std::string> expected;
    for (uint64_t edge = 1 + random.below(30, 1); edge > 0; --edge) {
      for (const uint64_t end : {0, 1})
        expected.push_back(fmt::format("{}{}", seed % 3 == 0 ? "n" : "", random(edge).below(1000, end)));
      file += expected[expected.size() - 2] + delimiter + expected.back() + (seed % 5 == 0 ? "\r\n" : "\n");
    }
    std::vector<std::string> actual;
    const test::MemoryFile stored(file);
    for (const auto edges = open_edge_list(stored.path(), {}); edges->next();)
      actual.insert(actual.end(), {std::string(edges->source()), std::string(edges->target())});
    ASSERT_EQ(actual, expected) << file;
  }
}

TEST(RoundTrip, RandomTensorsSurviveSafetensorsAndBundles) {
  std::string step_rng;
  for (uint64_t i = 0; i < 1000; ++i) append_fixed(step_rng, Random(1).bits(i));
  const test::Scratch scratch;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    StoredTensors tensors;
    for (uint64_t i = 0; i < 40; ++i) {
      const Random random = Random(seed)(i);
      StoredTensor tensor{one_of<std::string>({"F32", "F16", "BF16", "I64"}, random, 0)};
      for (uint64_t axis = random.below(4, 1); axis > 0; --axis)
        tensor.shape.push_back(static_cast<int64_t>(random.below(7, 1 + axis)));
      tensor.bytes = std::string_view(step_rng).substr(i, *byte_count(tensor));
      tensors[fmt::format("layer_{}/kernel", random.below(200, 9))] = tensor;
    }
    write_safetensors(scratch.path() / "model.safetensors", tensors);
    write_tensor_bundle(scratch.path() / "model", tensors);
    const Safetensors safetensors(scratch.path() / "model.safetensors");
    TensorBundle bundle(scratch.path() / "model");
    ASSERT_EQ(bundle.names().size(), tensors.size());
    for (const auto& [name, written] : tensors) {
      for (const StoredTensor& read : {safetensors.tensors().at(name), bundle.read(name)})
        ASSERT_EQ(std::tie(read.dtype, read.shape, read.bytes), std::tie(written.dtype, written.shape, written.bytes));
    }
  }
}

TEST(RoundTrip, RandomIntegersSurviveTfRecordsPackedOrNot) {
  std::string file;
  std::vector<std::vector<int64_t>> expected(2000);  // Enough that some record spans two reads.
  for (uint64_t record = 0; record < expected.size(); ++record) {
    const Random random(record);
    std::string packed;
    std::string apart;
    for (uint64_t i = random.below(60, 0); i > 0; --i) {
      const int64_t value = expected[record].emplace_back(static_cast<int64_t>(random.bits(i)) >> (i % 64));
      append_varint(packed, value);
      apart += varint_field(1, value);
    }
    const std::string feature = bytes_field(3, record % 2 == 0 ? bytes_field(1, packed) : apart);
    file += framed_record(bytes_field(1, bytes_field(1, bytes_field(1, "ids") + bytes_field(2, feature))));
  }
  std::vector<std::vector<int64_t>> actual;
  const test::MemoryFile stored(file);
  for (TfRecords records(stored.path()); records.next();) actual.push_back(records.features().at("ids"));
  EXPECT_EQ(actual, expected);
}

}  // namespace
}  // namespace lockstep::fuzz
