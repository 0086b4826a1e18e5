#include <unistd.h>

#include <array>

#include "fixture.h"
#include "graph/node_labels.h"
#include "graph/node_stream.h"
#include "io/files.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Labels : public WithGraphs {
 protected:
  /// Such as "1=a,b 2=c".
  std::string read(std::string_view text) const {
    const NodeLabels file = read_node_labels(std::array{scratch.write("labels", text)}, graph, form, Log());
    std::vector<std::string> examples;
    for (int64_t i = 0; i < std::ssize(file.nodes); ++i) {
      std::vector<std::string> names;
      for (const int32_t label : file.of(i)) names.push_back(file.labels[label].name);
      examples.push_back(fmt::format("{}={}", graph.ids().id(file.nodes[i]), fmt::join(names, ",")));
    }
    return fmt::format("{}", fmt::join(examples, " "));
  }

  std::string error(std::string_view text) const {
    return input_error([&] { read(text); });
  }

  /// The ids, with "?" after each that is unknown.
  std::string stream(std::string_view text) const {
    std::string ids;
    for (const NodeQuery& query : NodeStream(scratch.write("ids", text), graph.ids(), form).next(100)) {
      ids += (ids.empty() ? "" : "|") + query.id + (query.node ? "" : "?");
    }
    return ids;
  }

  Graph graph = build("1,2\n2,3\nann,bob\nNew York,user\n");
};

TEST_F(Labels, EveryOrdinarySpellingGivesTheSameExamples) {
  for (const char* text :
       {"2\tcat\n1\tdog\n", "2 cat\r\n\r\n1 dog", "node,label\n2,cat\n1,dog\n", "who;pet\n2;cat\n1;dog\n",
        "Pets\n\nID,Class\n2,cat\n1,dog\n", "# pets, by owner\n2 cat\n1 dog\n", "label,node\ncat,2\ndog,1\n",
        ",id,label\n0,2,cat\n1,1,dog\n", "node,note,label\n2,\"a,\nb\",cat\n1,,dog\n", "2,cat\n1,dog\n2,cat\n",
        "{\"label\": \"cat\", \"node\": 2}\n{\"node\": \"1\", \"label\": \"dog\"}\n"}) {
    SCOPED_TRACE(text);
    EXPECT_EQ(read(text), "2=cat 1=dog");
  }
}

TEST_F(Labels, ANodeOfTheGraphIsNeverAHeader) {
  EXPECT_EQ(read("user\tclass\nann\tsome other\n"), "user=class ann=some other");
  EXPECT_EQ(read("who\tkind\nann\t1\n"), "ann=1");
}

TEST_F(Labels, FlagsSettleWhatIsOpen) {
  EXPECT_THAT(error("who,pet\nann,cat\n"), AllOf(HasSubstr("labels:1:"), HasSubstr("--header")));
  form.header = true;
  EXPECT_EQ(read("who,pet\nann,cat\n"), "ann=cat");
  form.header.reset();
  EXPECT_THAT(error("1,x,cat\n"), HasSubstr("--label-column"));
  form.label_column = "3";
  EXPECT_EQ(read("1,x,cat\n"), "1=cat");
  form.label_column = "Pet";
  form.node_column = "who";
  EXPECT_EQ(read("pet,who\ncat,ann\n"), "ann=cat");
  EXPECT_THAT(error("node,label\n1,cat\n"), HasSubstr("--node-column: "));
}

TEST_F(Labels, SeveralLabelsMakeOneExample) {
  EXPECT_THAT(error("1,a\n2,a\n1,b\n"), AllOf(HasSubstr("labels:3: node \"1\""), HasSubstr("--multi-label")));
  EXPECT_EQ(read("1\t[\"a\", \"b\"]\n2\t[]\n"), "1=a,b 2=");
  form.multi_label = true;
  for (const char* text : {"1,a\n2,b\n1,b\n1,a\n", "1\ta,b\n2\tb\n", "1 a,b\n2 b\n", "1 a b\n2 b\n",
                           "1,\"a, b\"\n2,b\n", "node,labels\n1,\"a,b\"\n2,b\n"}) {
    EXPECT_EQ(read(text), "1=a,b 2=b") << text;
  }
  EXPECT_THAT(error("1,0,1,0\n"), HasSubstr("not a 0 or 1 for each"));
}

TEST_F(Labels, RowsWithNoLabelArePassedOver) {
  for (const char* text :
       {"1,a\n2,\n3,b\n", "1\ta\n2\n3\tb\n", "id,age,label\n1,5,a\nghost,6,\n3,7,b\n", "2,\nann,\nbob,\n1,a\n3,b\n",
        "{\"node\": 2}\n{\"node\": 1, \"label\": \"a\"}\n{\"node\": 3, \"label\": \"b\"}\n"}) {
    EXPECT_EQ(read(text), "1=a 3=b") << text;
  }
  form.missing_labels = "NA,-1";
  EXPECT_EQ(read("1,a\n2,NA\nann,-1.0\n3,b\n"), "1=a 3=b");
}

TEST_F(Labels, ANodeTableGivesItsLabelColumn) {
  for (const char* text : {"1\t0\t1\t0.5\tcat\n2\t1\t0\t0\tdog\n", "id,score,label\n1,5,cat\n2,6,dog\n",
                           ",account,pet\n3,1,cat\n0,2,dog\n", "{\"1\": \"cat\", \"2\": \"dog\"}",
                           "[{\"id\": 1, \"label\": \"cat\"}, {\"id\": 2, \"label\": \"dog\"}]",
                           "name,customer_id,label\nAl,1,cat\nBo,2,dog\n"}) {
    EXPECT_EQ(read(text), "1=cat 2=dog") << text;
  }
}

TEST_F(Labels, ZerosAndOnesAreLabelsByPosition) {
  EXPECT_EQ(read("1\t[0, 1, 1]\n2\t[1, 0, 0]\n"), "1=1,2 2=0");
  form.label_column = "red,blue";
  EXPECT_EQ(read("id,red,age,blue\n1,1,5,1\n2,0,6,0\n3,,7,\n"), "1=red,blue 2=");
  EXPECT_THAT(error("id,red,blue\n1,1,2\n"), HasSubstr("labels:2: found \"2\" for the label blue"));
}

TEST_F(Labels, AStreamTakesNoHeaderForARow) {
  for (const char* text : {"account\n2\n1\n", "ticket_id\n2\n1\n", "who,note\n2,hello\n1,there\n",
                           ",account\n1,2\n3,1\n", "note,customer_id\nhello,2\nthere,1\n"}) {
    EXPECT_EQ(stream(text), "2|1") << text;
  }
  EXPECT_EQ(stream("who,note\nann,hello\nbob,there\n"), "ann|bob");
  graph = build("1 2\nC7 2\n");
  EXPECT_EQ(stream("whoever\nC7\n1\n"), "C7|1");
  EXPECT_EQ(stream("C8\nC7\n"), "C8?|C7");
  form.header = false;
  EXPECT_EQ(stream("whoever\n1\n"), "whoever?|1");
}

TEST_F(Labels, AStreamCarriesTheColumnsToKeep) {
  form.keep_columns = "note";
  NodeStream ids(scratch.write("ids", "who,note\nann,\"a, b\"\n"), graph.ids(), form);
  EXPECT_EQ(ids.next(9).at(0).kept, (Json{{"note", "a, b"}}));
}

TEST_F(Labels, FaultsNameTheFileAndLine) {
  EXPECT_THAT(error("1,a\n9,b\n"), HasSubstr("labels:2: node \"9\" occurs in neither"));
  EXPECT_THAT(error("ghost,1\n1,0\n2,0\n"), HasSubstr("labels:1: node \"ghost\""));
  EXPECT_THAT(error("ghost,cat\n1,dog\n2,cat\n"), HasSubstr("labels:1: node \"ghost\""));
  EXPECT_THAT(error("#DIV/0!,1\n1,0\n2,0\n"), HasSubstr("labels:1: node \"#DIV/0!\""));
  EXPECT_THAT(error(",1\n1,0\n2,0\n"), HasSubstr("labels:1: node \"\""));
  EXPECT_THAT(error("node,label\n1,\n2,\n"), HasSubstr("no row has a label"));
  EXPECT_THAT(error("1,a\n2,a,b\n3,a\n"), HasSubstr("labels:2: this row has 3 cells"));
  EXPECT_THAT(error("1\n2\n"), HasSubstr("a node and its label"));
  EXPECT_THAT(error("node,label\n"), HasSubstr("a header but no rows"));
}

TEST_F(Labels, CoraAndBlogCatalogNeedNoInputFlag) {
  REQUIRE_SHARED_DATA();
  const Graph cora = Graph::build({shared_data("cora/edges.tsv")}, Log());
  for (const auto& [name, count] : {std::pair{"train", 140}, std::pair{"valid", 500}, std::pair{"test", 1000}}) {
    const NodeLabels file =
        read_node_labels(std::array{shared_data(fmt::format("cora/{}.tsv", name))}, cora, {}, Log());
    EXPECT_EQ(std::ssize(file.nodes), count);
    EXPECT_EQ(file.labels.size(), 7);
  }
  const Graph blogs = Graph::build({shared_data("blogcatalog/edges.csv")}, Log());
  const NodeLabels groups =
      read_node_labels(std::array{shared_data("blogcatalog/group-edges.csv")}, blogs, {.multi_label = true}, Log());
  EXPECT_EQ(groups.nodes.size(), 10'312);
  EXPECT_EQ(groups.rows, 14'476);
  EXPECT_EQ(groups.values.size(), 14'476);
  EXPECT_EQ(groups.labels.size(), 39);
}

TEST_F(Labels, AStreamAnswersEveryRowInOrder) {
  EXPECT_EQ(stream("ghost\n2\n\n2\n1\n"), "ghost?|2|2|1");
  EXPECT_EQ(stream("node\n2\n9\n"), "2|9?");
  EXPECT_EQ(stream("user\nNew York\nOld York\n"), "user|New York|Old York?");
  EXPECT_EQ(stream("node,label\n2,cat\n1\n"), "2|1");
  EXPECT_EQ(stream("2\tcat\n1\n"), "2|1");
  EXPECT_EQ(stream("ghost\t0\n2\t1\n"), "ghost?|2");
  EXPECT_EQ(stream("{\"node\": \"ann\"}\n{\"node\": 3}\n"), "ann|3");
}

TEST_F(Labels, AStreamDoesNotWaitForAFullBatch) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor out(ends[0]);
  std::optional<Descriptor> in(std::in_place, ends[1]);
  write_all(*in, "1\n2\n\n", "pipe");
  NodeStream ids(fmt::format("/dev/fd/{}", out.get()), graph.ids(), {});
  EXPECT_EQ(ids.next(10).size(), 2);
  write_all(*in, "3\n", "pipe");
  EXPECT_EQ(ids.next(10).at(0).line, 4);
  in.reset();
  EXPECT_TRUE(ids.next(10).empty());
}

}  // namespace
}  // namespace lockstep::test
