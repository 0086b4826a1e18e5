#include "store/safetensors/safetensors.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "base/random.h"
#include "store/model_source.h"
#include "support/files.h"

namespace lockstep {
namespace {

using test::input_error;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// A file laid out by hand, as the format's specification describes.
std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

std::string one_tensor(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return file_of(fmt::format(R"({{"w":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", dtype, shape, offsets),
                 "12345678");
}

const StoredTensors kTensors{{"a", {"U8", {3}, "abc"}},
                             {"b", {"F32", {2, 1}, "12345678"}},
                             {"empty", {"F16", {0, 4}, ""}},
                             {"scalar", {"I64", {}, "ABCDEFGH"}}};

class SafetensorsFile : public testing::Test {
 protected:
  std::string error_for(const std::string& bytes) {
    return input_error([&] { Safetensors(scratch.write("model.safetensors", bytes)); });
  }
  std::filesystem::path index_of(const std::string& weight_map) {
    write_safetensors(scratch.path() / "1.safetensors", {{"a", kTensors.at("a")}});
    write_safetensors(scratch.path() / "2.safetensors", {{"b", kTensors.at("b")}});
    return scratch.write("model.safetensors.index.json", R"({"weight_map":)" + weight_map + "}");
  }

  test::Scratch scratch;
};

TEST_F(SafetensorsFile, IsWrittenAlignedWithTheWidestTypeFirst) {
  write_safetensors(scratch.path() / "w", {{"a", kTensors.at("a")}, {"b", kTensors.at("b")}}, {{"format", "pt"}});
  std::string header = R"({"__metadata__":{"format":"pt"},"b":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
                       R"("a":{"dtype":"U8","shape":[3],"data_offsets":[8,11]}})";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  EXPECT_EQ(read_file(scratch.path() / "w"), file_of(header, "12345678abc"));
}

TEST_F(SafetensorsFile, ReadsBackScalarsEmptyTensorsAndMetadata) {
  write_safetensors(scratch.path() / "w", kTensors, {{"step", "7"}});
  Safetensors first(scratch.path() / "w");
  const Safetensors file = std::move(first);
  EXPECT_EQ(file.metadata(), (Metadata{{"step", "7"}}));
  ASSERT_EQ(file.tensors().size(), kTensors.size());
  for (const auto& [name, expected] : kTensors) {
    const StoredTensor& found = file.tensors().at(name);
    EXPECT_EQ(std::tie(found.dtype, found.shape, found.bytes),
              std::tie(expected.dtype, expected.shape, expected.bytes));
  }
}

TEST_F(SafetensorsFile, IsNotWrittenFromBytesThatDoNotFitTheShape) {
  EXPECT_THROW(write_safetensors(scratch.path() / "w", {{"a", {"F32", {3}, "abc"}}}), Error);
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_F(SafetensorsFile, NamesEachKindOfDamage) {
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(error_for("<!DOCTYPE html><html>"), HasSubstr("not a safetensors file"));
  EXPECT_THAT(error_for(one_tensor("F32", "[4]", "[0,16]")),
              AllOf(HasSubstr("model.safetensors: tensor \"w\""), HasSubstr("truncated")));
  EXPECT_THAT(error_for(one_tensor("F33", "[2]", "[0,8]")), HasSubstr("unknown type \"F33\""));
  EXPECT_THAT(error_for(one_tensor("F32", "[3]", "[0,8]")), HasSubstr("do not fit"));
  EXPECT_THAT(error_for(one_tensor("F32", "[4611686018427387906]", "[0,8]")),
              HasSubstr("do not fit"));  // 8, modulo 2^64.
  EXPECT_THAT(error_for(one_tensor("F32", "[-2,-1]", "[0,8]")), HasSubstr("a size was expected"));
  EXPECT_THAT(error_for(one_tensor("F32", "[2]", "[8,0]")), HasSubstr("not a start and an end"));
  EXPECT_THAT(error_for(one_tensor("F32", "[1]", "[4,8]")), HasSubstr("byte 0 of the data belongs to no tensor"));
}

TEST_F(SafetensorsFile, IsRefusedWhereverItIsCut) {
  write_safetensors(scratch.path() / "w", kTensors);
  for (auto size = std::filesystem::file_size(scratch.path() / "w"); size-- > 0;) {
    std::filesystem::resize_file(scratch.path() / "w", size);
    EXPECT_THAT(input_error([&] { Safetensors(scratch.path() / "w"); }), HasSubstr("truncated")) << size;
  }
}

TEST_F(SafetensorsFile, WithRandomDamageIsRefusedOrStaysWithinItsBytes) {
  const auto path = scratch.path() / "w";
  write_safetensors(path, kTensors, {{"k", "v"}});
  const std::string whole = read_file(path);
  constexpr std::string_view kLikely = "0123456789-e.,:[]{}\"";
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Random random = Random(1)(trial);
    std::string bytes = whole;
    for (int i = 0; i <= trial % 3; ++i) {
      bytes[random(i).below(bytes.size(), 0)] =
          trial % 2 == 0 ? kLikely[random(i).below(kLikely.size(), 1)] : static_cast<char>(random(i).bits(1));
    }
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary) << bytes;
    try {
      const Safetensors file(path);
      for (const auto& [name, tensor] : file.tensors()) EXPECT_THAT(bytes, HasSubstr(std::string(tensor.bytes)));
      ++accepted;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr(path.string()));
    }
  }
  EXPECT_THAT(accepted, AllOf(testing::Gt(0), testing::Lt(1000)));
}

TEST_F(SafetensorsFile, JoinsItsShards) {
  index_of(R"({"a":"1.safetensors","b":"2.safetensors"})");
  const Safetensors file(find_weights(*open_model(scratch.path(), Log())));
  EXPECT_THAT(file.tensors(), ElementsAre(testing::Key("a"), testing::Key("b")));
  EXPECT_EQ(file.tensors().at("b").bytes, "12345678");
}

TEST_F(SafetensorsFile, RefusesAnIndexThatDoesNotFitItsShards) {
  const auto error = [&](const std::string& map) { return input_error([&] { Safetensors{index_of(map)}; }); };
  EXPECT_THAT(error(R"({"a":"2.safetensors","b":"1.safetensors"})"),
              HasSubstr("2.safetensors: tensor \"a\" is missing"));
  EXPECT_THAT(error(R"({"a":"../1.safetensors"})"), HasSubstr("outside this folder"));
  EXPECT_THAT(error(fmt::format(R"({{"a":"{}/1.safetensors"}})", scratch.path().string())),
              HasSubstr("outside this folder"));
  EXPECT_THAT(error(R"({"a":"3.safetensors"})"), HasSubstr("3.safetensors: can't read"));
  EXPECT_THAT(error("{}"), HasSubstr("weight_map"));
}

}  // namespace
}  // namespace lockstep
