#include "fixture.h"
#include "io/files.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;
using Values = std::vector<float>;
using NodeFeatures = WithGraphs;

/// Written by NumPy; tests/data/npy/README.md says how.
std::string npy(const std::string& name) { return read_file(test_data("npy/" + name + ".npy")); }

TEST_F(NodeFeatures, EveryOrdinarySpellingGivesTheSameValues) {
  for (const char* text :
       {"1 0.5 0 -2\n2 0 0 0\n", "2,0,0,0\n1,.5,0.0,-2e0\n", "1\t0.5 0 -2\n2\t0 0 0\n", "1\t0.5,0,-2\n2\t0,0,0\n",
        "1;0,5;0;-2\n2;0;FALSE;0\n", "id,0,1,2\n1,0.5,0,-2\n2,0,0,0\n", "who,age,size,heat\n1,0.5,0,-2\n2,0,0,0\n",
        ",node,a,b,c\n0,1,0.5,0,-2\n1,2,0,0,0\n", "a,b,node,c\n0.5,0,1,-2\n0,0,2,0\n", ",0,1,2\n1,0.5,0,-2\n2,0,0,0\n",
        "1,\"[0.5, 0, -2]\"\n2,\"[0, 0, 0]\"\n",
        "{\"node\": 1, \"x\": [0.5, 0, -2]}\n{\"node\": 2, \"x\": [0, 0, 0]}\n", "1 2:-2 0:0.5\n2\n",
        "2\n1\t0:0.5 2:-2\n", "node features\n1 0:0.5 2:-2\n2 0:0 1:0\n", "1,0:0.5,2:-2\n2,,\n"}) {
    SCOPED_TRACE(text);
    EXPECT_EQ(features_of(build("1 2\n", text), {"2", "1"}), (Values{0, 0, 0, 0.5, 0, -2}));
  }
}

TEST_F(NodeFeatures, SparseRowsOfAnyLengthAreNotTitles) {
  EXPECT_EQ(features_of(build("a b\n", "a\nb 0:1\nc 0:2 1:3\n"), {"a", "b", "c"}), (Values{0, 0, 1, 0, 2, 3}));
  EXPECT_EQ(build("1 2\n", "hub 0:1\n1 0:1 1:1\n2 0:1 1:1\n").size(), 3);
  EXPECT_EQ(build("1 2\n", "hub 5 6\n1 1 2\n2 3 4\n").size(), 3);
}

TEST_F(NodeFeatures, ANodeWithOnlyFeaturesIsIsolatedAndOneWithoutHasZeros) {
  testing::internal::CaptureStderr();
  const Graph graph =
      Graph::build({scratch.write("edges", "a b\n"), scratch.write("features", "a 1\nz 2\n")}, Log(Log::Style::plain));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("lacks 1 node of the edges, such as \"b\""));
  EXPECT_EQ(rows_of(graph), "a: b; b: a; z:");
  EXPECT_EQ(features_of(graph, {"a", "b", "z"}), (Values{1, 0, 2}));
}

TEST_F(NodeFeatures, TheDigestFollowsTheValuesAndNotTheOrderOfRows) {
  const uint64_t digest = build("a b\n", "a 1\nb 2\n").digest();
  EXPECT_EQ(build("b,a\n", "b,2.0\na,1.0\n").digest(), digest);
  EXPECT_NE(build("a b\n", "a 2\nb 1\n").digest(), digest);
}

TEST_F(NodeFeatures, FaultsNameTheFileAndLine) {
  const auto error = [&](const char* features) { return build_error("1 2\n", features); };
  EXPECT_THAT(error("1 1 2\n2 1\n3 1 2\n"), HasSubstr("features:2: this row has 1 value, but the others have 2"));
  EXPECT_THAT(error("1 1 2 3\n2 1 2\n3 1 2\n"), HasSubstr("features:1: this row has 3 values"));
  EXPECT_THAT(error("1\n2 1 2\n"), HasSubstr("features:1: this row has no values"));
  EXPECT_THAT(error("1,1,2\n2,1O,2\n"), HasSubstr("features:2: node \"2\" has the feature \"1O\""));
  EXPECT_THAT(error("1 1\n2 inf\n"), HasSubstr("features:2: node \"2\" has the feature \"inf\""));
  for (const char* amount : {"1,200", "1,200.50", "1 200", "$5", "12%", "#DIV/0!"}) {
    EXPECT_THAT(error(fmt::format("id,age,pay\n1,5,\"{0}\"\n2,6,\"{0}\"\n", amount).c_str()),
                HasSubstr("where a finite number was expected"));
  }
  EXPECT_THAT(error("1 1\n2 1e39\n"), HasSubstr("features:2:"));
  EXPECT_THAT(error("1\t0,5\n"), HasSubstr("could be one number or two"));
  EXPECT_THAT(error("1 0:1\n2 5\n"), HasSubstr("features:2: found \"5\", but expected index:value"));
  EXPECT_THAT(error("1 -1:1\n"), HasSubstr("features:1: found \"-1:1\""));
  EXPECT_THAT(error("1 99999999999:1\n"), HasSubstr("an index from 0 to"));
  EXPECT_THAT(error("1 3:1 3:2\n"), HasSubstr("features:1: the index 3 occurs twice"));
  EXPECT_THAT(error("1 1\n2 2\n1 3\n"), HasSubstr("features:3: node \"1\" already has features, on line 1"));
  EXPECT_THAT(error("1\n2\n"), HasSubstr("no row has any features"));
  EXPECT_THAT(error("1.0 5\n2.0 6\n"), HasSubstr("none of its nodes has a neighbour"));
}

TEST_F(NodeFeatures, NumPyArraysOfAnyTypeAndLayoutAreRead) {
  for (const char* name : {"float32", "float16", "big_endian", "fortran", "int64"}) {
    const Graph graph = build("0 1\n", npy(name));
    EXPECT_EQ(rows_of(graph), "0: 1; 1: 0; 2:") << name;
    EXPECT_EQ(features_of(graph, {"0", "1", "2"}), (Values{-3, 0, 1, 2, 5, 1000})) << name;
  }
}

TEST_F(NodeFeatures, AFaultyNumPyArrayIsRefused) {
  const std::string whole = npy("float32");
  EXPECT_THAT(build_error("0 1\n1 3\n", whole), HasSubstr("edges:2: node \"3\" has no row"));
  EXPECT_THAT(build_error("a b\n", whole), HasSubstr("edges:1: node \"a\" has no row"));
  for (const size_t size : {6, 9, 12, 127, 128, 151}) {
    EXPECT_THAT(build_error("0 1\n", whole.substr(0, size)), HasSubstr("features: "));
  }
  const auto changed = [&](std::string_view from, std::string_view to) {
    return build_error("0 1\n", std::string(whole).replace(whole.find(from), to.size(), to));
  };
  EXPECT_THAT(changed("<f4", "<U1"), HasSubstr("where numbers were expected"));
  EXPECT_THAT(changed("(3, 2)", "(3,2,1)"), HasSubstr("expected rows and columns"));
  EXPECT_THAT(changed("(3, 2)", "(4611686018427387907, 4611686018427387906)}"), HasSubstr("that its header gives"));
  EXPECT_THAT(build_error("0 1\n", whole.substr(0, whole.size() - 2) + "\xC0\x7F"),
              HasSubstr("[2, 1] is not a finite"));
}

}  // namespace
}  // namespace lockstep::test
