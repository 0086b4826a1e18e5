#include "readers/records_support.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string case_error(const std::string& name) {
  return input_error([&] { read_case(name); });
}

TEST(LabelCells, MultiHotListsGiveLabelsByPosition) {
  for (const std::string name : {"multihot.csv", "multihot.jsonl", "multihot_np.csv"}) {
    const RecordFile file = read_case("multi-hot-lists/" + name);
    EXPECT_TRUE(file.layout.several_labels);
    EXPECT_EQ(count_labels(file), (LabelCounts{{"0", 24}, {"1", 24}, {"2", 16}})) << name;
  }
  for (const char* cell :
       {"[0, 1, 1]", "[0. 1. 1.]", "[False, True, True]", "[false, true, true]", "[0.0, 1.0, 1.0]"}) {
    EXPECT_THAT(labelled(fmt::format("text\tlabels\na b\t{}\n", cell), {.labels = "x,y,z"}), ElementsAre("a b=y+z"));
  }
  EXPECT_THAT(labelled("text\tlabels\na\t[1, 0]\nb\t[0, 1]\n"), ElementsAre("a=0", "b=1"));
  EXPECT_THAT(labelled("text\tlabels\na\t[0, 1]\nb\t[1]\n"), ElementsAre("a=0+1", "b=1"));
  EXPECT_THAT(error_of("text\tlabels\na\t[0, 0, 1]\nb\t[0, 1]\n"), HasSubstr(":3:"));
  EXPECT_THAT(error_of("text\tlabels\na\t[0, 0, 1]\n", {.labels = "x,y"}), HasSubstr("--labels"));
  EXPECT_THAT(error_of("text\tlabels\na\t[0.2, 0.8]\nb\t[0.6, 0.4]\n"), HasSubstr("fractions"));
}

TEST(LabelCells, StringsOfBitsAreReadByPositionOnRequest) {
  for (const char* bytes :
       {"text\tlabel\na\t011\nb\t100\n", "text\tlabel\na\t0 1 1\nb\t1 0 0\n", "text\tlabel\na\t0,1,1\nb\t1,0,0\n"}) {
    EXPECT_THAT(error_of(bytes), HasSubstr("--multi-label"));
    EXPECT_THAT(labelled(bytes, {.multi_label = true}), ElementsAre("a=1+2", "b=0"));
  }
}

TEST(LabelCells, ColumnsOfBitsAreLabelsNamedByTheHeader) {
  EXPECT_EQ(count_labels(read_case("one-hot-columns/onehot.csv")),
            (LabelCounts{{"broken", 8}, {"late", 8}, {"liked", 24}}));
  const RecordFile named = read_case("one-hot-columns/onehot_named.csv");
  EXPECT_EQ(count_labels(named), (LabelCounts{{"quality", 24}, {"shipping", 16}, {"price", 24}}));
  EXPECT_THAT(labelled("price,comment_text,shipping,quality\n1,a b,0,1\n", {}, named.layout.columns),
              ElementsAre("a b=quality+price"));
  EXPECT_THAT(input_error([&] { labelled("comment_text,quality\na b,1\n", {}, named.layout.columns); }),
              HasSubstr("\"price\""));
  EXPECT_THAT(labelled("text,a,b\nx y,x,\nz w,TRUE,yes\n", {.label_column = "a, 3"}), ElementsAre("x y=a", "z w=a+b"));
  EXPECT_THAT(error_of("text,a,b\nx y,1,-1\n", {.label_column = "a,b"}), HasSubstr("--missing-labels"));
  EXPECT_FALSE(file_of("text,a,b\nx y,0,1\n", Shape::labelled, {.label_column = "a,b", .single_label = true})
                   .layout.several_labels);
}

TEST(LabelCells, ABitBesideTheLabelIsNoLabel) {
  const std::string rows = "good @ film,1,0,1\nbad @ film,0,1,0\n";
  EXPECT_THAT(warnings_of(repeated("text,label,verified,pinned\n", rows)), IsEmpty());
  EXPECT_THAT(warnings_of(repeated("text,target,verified,pinned\n", rows)), ElementsAre(HasSubstr("\"pinned\"")));
  EXPECT_THAT(error_of(repeated("text,toxic,verified\n", "a @,1,0\nb @,0,1\n")), HasSubstr("takes several"));
}

TEST(LabelCells, JoinedLabelsAreSplitOrAskedAbout) {
  const LabelCounts expected{{"bad", 24}, {"good", 24}, {"shipping", 16}};
  for (const std::string name : {"barelist.csv", "ft_tab.txt", "lschoices.csv", "nplist.csv"}) {
    EXPECT_EQ(count_labels(read_case("joined-labels/" + name)), expected) << name;
  }
  for (const std::string name : {"hash.csv", "goemo_sc.csv"}) {
    EXPECT_THAT(case_error("joined-labels/" + name), AllOf(HasSubstr("--multi-label"), HasSubstr("--single-label")));
  }
  const RecordFile split = read_case("joined-labels/hash.csv", Shape::labelled, {.multi_label = true});
  EXPECT_EQ(count_labels(split), expected);
  EXPECT_THAT(labelled("text,label\na b,bad#shipping\n", {.multi_label = true}, split.layout.columns),
              ElementsAre("a b=bad+shipping"));
  EXPECT_EQ(
      count_labels(read_case("joined-labels/hash.csv", Shape::labelled, {.single_label = true})).at("bad#shipping"), 8);
  EXPECT_EQ(count_labels(read_case("joined-labels/goemo_sc.csv", Shape::labelled, {.multi_label = true})).at("0"), 24);

  EXPECT_THAT(labelled("text\tlabel\na\t('x', 'y')\nb\t{'y'}\nc\t{'x': 0, 'y': 1}\n"),
              ElementsAre("a=x+y", "b=y", "c=y"));
  EXPECT_THAT(error_of("text\tlabel\na\tx;y\nb\ty;z\nc\tz;x\n"), HasSubstr("--multi-label"));
  EXPECT_THAT(error_of("text\tlabel\na\t1 2\nb\t2\nc\t1\nd\t3\ne\t1 3\n"), HasSubstr("--multi-label"));
  EXPECT_THAT(error_of("text;class\na;1\nb;1,2\nc;1,3\nd;1,7\n"), HasSubstr("--multi-label"));
  EXPECT_THAT(labelled("text\tlabel\na\tgood\nb\tvery good\nc\tnot good\nd\tSci/Tech\n"), testing::SizeIs(4));
  EXPECT_THAT(labelled("text;score\na;1\nb;1,5\nc;2,5\nd;2,25\n"), ElementsAre("a=1", "b=1.5", "c=2.5", "d=2.25"));
}

TEST(LabelCells, MarkedRowsAreLeftOutAndCounted) {
  for (const std::string name : {"na.csv", "minus1.jsonl"}) {
    const std::string path = "missing-label-marks/" + name;
    EXPECT_THAT(doubts_about_classes(count_labels(read_case(path))), ElementsAre(HasSubstr("--missing-labels")));
    const RecordFile file = read_case(path, Shape::labelled, {.missing_labels = "NA,-1"});
    EXPECT_EQ(file.records.size(), 45);
    EXPECT_EQ(file.layout.accounting.left_out.at("with no label"), 3);
  }
  for (const char* bytes :
       {"text,label\na,\nb,x\n", "{\"text\": \"a\", \"label\": null}\n{\"text\": \"b\", \"label\": \"x\"}\n",
        "{\"text\": \"a\"}\n{\"text\": \"b\", \"label\": \"x\"}\n"}) {
    EXPECT_THAT(error_of(bytes), HasSubstr("--missing-labels"));
    EXPECT_THAT(labelled(bytes, {.missing_labels = "NA"}), ElementsAre("b=x"));
  }
  EXPECT_THAT(warnings_of("text,label\na,[]\nb,['x']\n"), ElementsAre(HasSubstr("--missing-labels=[]")));
  EXPECT_THAT(labelled("text,label\na,[]\nb,['x']\n", {.missing_labels = "[]"}), ElementsAre("b=x"));
  EXPECT_THAT(error_of("text,label\na,NA\n", {.missing_labels = "NA"}), HasSubstr("every row is left out"));
}

TEST(LabelCells, NumbersTakeTheGivenNamesInLaterFilesToo) {
  const RecordFile file =
      file_of("text,label\na,1\nb,0.0\nc,-1\n", Shape::labelled, {.labels = "no,yes", .missing_labels = "-1"});
  EXPECT_THAT(shown(file.records), ElementsAre("a=yes", "b=no"));
  EXPECT_THAT(labelled("text,label\na,0\nb,yes\nc,-1\n", {}, file.layout.columns), ElementsAre("a=no", "b=yes"));
  EXPECT_THAT(labelled("text,label\na,1\nb,2\n", {.labels = "1,2"}), ElementsAre("a=1", "b=2"));
  EXPECT_THAT(labelled("text,label\na,0\nb,1\n", {.labels = "1,2"}), ElementsAre("a=1", "b=2"));
  EXPECT_THAT(error_of("text,label\na,1\nb,2\n", {.labels = "no,yes"}), AllOf(HasSubstr(":3:"), HasSubstr("from 0")));
}

}  // namespace
}  // namespace lockstep::test
