// Files that TensorFlow, Keras and PyTorch wrote.
#include <gmock/gmock.h>

#include <cstring>

#include "io/json.h"
#include "store/foreign/keras_file.h"
#include "store/foreign/tensorflow/tfrecord.h"
#include "store/foreign/torch_file.h"
#include "support/files.h"
#include "support/memory_file.h"

namespace lockstep {
namespace {

using test::input_error;
using test::test_data;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> floats_of(const StoredTensor& tensor) {
  std::vector<float> values(tensor.bytes.size() / sizeof(float));
  std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
  return values;
}

std::string with_a_bit_flipped(std::string bytes, size_t at) {
  bytes.at(at) ^= 4;
  return bytes;
}

TEST(TensorBundle, ReadsSeveralShardsAndRefusesAPartitionedVariableByName) {
  TensorBundle bundle(test_data("bert4keras/saved/sharded"));
  EXPECT_THAT(bundle.names(), ElementsAre("in_shard_0", "in_shard_1", "parted"));
  EXPECT_THAT(floats_of(bundle.read("in_shard_0")), ElementsAre(0, 0.5, -2));
  EXPECT_THAT(floats_of(bundle.read("in_shard_1")), ElementsAre(1, 0.5, -2));
  EXPECT_THAT(input_error([&] { bundle.read("parted"); }), HasSubstr("tensor parted is partitioned"));
}

TEST(TensorBundle, LeavesOutTheOptimizer) {
  const TensorBundle bundle(test_data("bert4keras/models/bert/bert_model.ckpt"));
  EXPECT_EQ(bundle.names().size(), 5 + (2 * 16) + 2 + 5 + 2);  // Embeddings, layers, pooler and two heads.
}

TEST(TensorBundle, ReadsASnappyIndex) {
  REQUIRE_SHARED_DATA();
  TensorBundle bundle(test::shared_data("tf_checkpoints/snappy_index/variables"));
  std::vector<float> values;
  for (const std::string& name : bundle.names()) values.push_back(floats_of(bundle.read(name)).at(0));
  EXPECT_THAT(values, testing::UnorderedElementsAre(0.5, 2, 3));
}

TEST(TensorBundle, NamesTheFileAndTheTensorOfEachKindOfDamage) {
  const std::string index = read_file(test_data("bert4keras/models/bert/bert_model.ckpt.index"));
  const std::string data = read_file(test_data("bert4keras/models/bert/bert_model.ckpt.data-00000-of-00001"));
  const test::Scratch scratch;
  const std::string name = "bert/embeddings/LayerNorm/beta";
  const auto error = [&] { return input_error([&] { TensorBundle(scratch.path() / "m").read(name); }); };
  const auto names_both = HasSubstr("m.data-00000-of-00001: tensor " + name);

  scratch.write("m.index", index);
  EXPECT_THAT(error(), AllOf(names_both, HasSubstr("missing")));
  scratch.write("m.data-00000-of-00001", data.substr(0, 100));
  EXPECT_THAT(error(), AllOf(names_both, HasSubstr("truncated")));
  scratch.write("m.data-00000-of-00001", with_a_bit_flipped(data, 100));
  EXPECT_THAT(error(), AllOf(names_both, HasSubstr("checksum")));
  scratch.write("m.index", with_a_bit_flipped(index, 100));
  EXPECT_THAT(error(), AllOf(HasSubstr("m.index"), HasSubstr("checksum")));
  scratch.write("m.index", index.substr(0, index.size() - 1));
  EXPECT_THAT(error(), AllOf(HasSubstr("m.index"), HasSubstr("truncated")));
}

TEST(TfRecords, ReadAsBert4kerasRecordedThem) {
  Json records = Json::array();
  for (TfRecords file(test_data("bert4keras/corpus.tfrecord")); file.next();) records.push_back(file.features());
  EXPECT_EQ(records, read_json(test_data("bert4keras/corpus.json"))["records"]);
}

TEST(TfRecords, NameTheRecordThatIsCutOrChanged) {
  const std::string whole = read_file(test_data("bert4keras/corpus.tfrecord"));
  const size_t last = read_json(test_data("bert4keras/corpus.json"))["records"].size();
  for (const std::string& bytes : {whole.substr(0, whole.size() - 1), with_a_bit_flipped(whole, whole.size() - 9)}) {
    const test::MemoryFile file(bytes);
    TfRecords records(file.path());
    for (size_t record = 1; record < last; ++record) records.next();
    EXPECT_THAT(input_error([&] { records.next(); }), HasSubstr(fmt::format("record {}: ", last)));
  }
}

TEST(TorchFile, GivesViewsOfSharedStoragesInEachForm) {
  for (const char* name : {"torch/zip.bin", "torch/older.bin", "torch/protocol4.bin"}) {
    SCOPED_TRACE(name);
    const std::string bytes = read_file(test_data(name));
    const StoredTensors tensors = parse_torch_file(bytes, name);
    EXPECT_THAT(floats_of(tensors.at("whole")), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
    EXPECT_THAT(tensors.at("transposed").shape, ElementsAre(4, 3));
    EXPECT_THAT(tensors.at("transposed").strides, ElementsAre(1, 4));
    EXPECT_THAT(floats_of(tensors.at("part")), ElementsAre(5, 6, 7, 8, 9, 10));
    EXPECT_EQ(tensors.at("parameter").dtype, "F16");
    EXPECT_EQ(tensors.at("scalar").bytes, std::string_view("\7\0\0\0\0\0\0\0", 8));
    EXPECT_THAT(tensors.at("empty").shape, ElementsAre(0, 3));
    for (size_t size = 0; size + 22 < bytes.size(); ++size)
      input_error([&] { parse_torch_file(bytes.substr(0, size), name); });
  }
}

TEST(TorchFile, NamesATensorThatFailsItsChecksum) {
  const std::string bytes = read_file(test_data("torch/zip.bin"));
  const size_t at = parse_torch_file(bytes, "").at("scalar").bytes.data() - bytes.data();
  EXPECT_THAT(input_error([&] { parse_torch_file(with_a_bit_flipped(bytes, at), "zip.bin"); }),
              AllOf(HasSubstr("zip.bin: tensor \"scalar\""), HasSubstr("checksum")));
}

TEST(KerasFile, RefusesAFileThatIsCutOrOfAnotherKind) {
  const test::Scratch scratch;
  const std::string whole = read_file(test_data("bert4keras/finetuned/best_model.weights"));
  EXPECT_THAT(input_error([&] { read_keras_file(scratch.write("cut.weights", whole.substr(0, whole.size() / 2))); }),
              AllOf(HasSubstr("cut.weights"), HasSubstr("truncated")));
  EXPECT_THAT(input_error([&] { read_keras_file(scratch.write("text.weights", "no")); }), HasSubstr("not an HDF5"));
}

}  // namespace
}  // namespace lockstep
