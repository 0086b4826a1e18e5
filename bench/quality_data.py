"""The public data sets of `make bench-quality`, read here by plain Python so that the baseline owes us nothing."""

import csv
import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner import MINILM, data_file

Row = dict[str, Any]  # As a line of JSON Lines that the program reads.

MOST_TO_VALIDATE_ON = 3100
CHINESE = {"model": "google-bert/bert-base-chinese", "num_layers": 3, "max_length": 128}


@dataclass
class DataSet:
    task: str
    metric: str
    read: Callable[[], tuple[list[Row], list[Row]]]
    held_apart: bool  # No default was chosen on it.
    options: dict[str, Any] = field(default_factory=lambda: {"model": MINILM})
    most_rows: int = 10_500
    graph: dict[str, str] = field(default_factory=dict)  # Its files, by option.

    def rows(self, few: bool) -> tuple[list[Row], list[Row]]:
        """To train on and to validate on. `few` is 5 of each class where there are many classes, and else 200 rows."""
        training, validation = self.read()
        random.Random(0).shuffle(training)
        random.Random(0).shuffle(validation)
        validation = validation[: min(MOST_TO_VALIDATE_ON, self.most_rows // 2)]
        if not few:
            return training[: self.most_rows], validation
        if "labels" in training[0]:  # The program refuses to validate on a label that it has never seen.
            seen = {label for row in training[:200] for label in row["labels"]}
            return training[:200], [row for row in validation if seen.issuperset(row["labels"])]
        by_class = defaultdict(list)
        for row in training if self.metric == "accuracy" else []:
            by_class[row["label"]].append(row)
        return [row for rows in by_class.values() for row in rows[:5]] if len(by_class) > 2 else training[
            :200
        ], validation

    def files(self) -> dict[str, Path]:
        return {option: data_file(name) for option, name in self.graph.items()}


def table(name: str, columns: dict[str, str], header: list[str] | None = None) -> list[Row]:
    """`columns` maps our keys to the file's."""
    form: dict[str, Any] = {} if name.endswith(".csv") else {"delimiter": "\t", "quoting": csv.QUOTE_NONE}
    with data_file(name).open(encoding="utf-8-sig", newline="") as file:
        return [{key: row[column] for key, column in columns.items()} for row in csv.DictReader(file, header, **form)]


def tables(*names: str, header: list[str] | None = None, **columns: str) -> Callable[[], tuple[list[Row], list[Row]]]:
    return lambda: (table(names[0], columns, header), table(names[1], columns, header))


def sst2() -> tuple[list[Row], list[Row]]:
    return (
        table("sst2/sentences.tsv", {"text": "text", "label": "label"}),
        table("sst2/dev.tsv", {"text": "sentence", "label": "label"}),
    )


def stsb() -> tuple[list[Row], list[Row]]:
    training, validation = tables(
        "stsb/train.tsv", "stsb/dev.tsv", text="sentence1", text_pair="sentence2", label="score"
    )()
    for row in training + validation:
        row["label"] = float(row["label"])
    return training, validation


def conll(name: str) -> list[Row]:
    blocks = re.split(r"\n\s*\n", data_file(name).read_text().strip())
    sentences = [[line.rsplit(maxsplit=1) for line in block.split("\n")] for block in blocks]
    return [{"tokens": [word for word, _ in rows], "tags": [tag for _, tag in rows]} for rows in sentences]


def blogcatalog() -> tuple[list[Row], list[Row]]:
    groups = defaultdict(list)
    for row in table("blogcatalog/group-edges.csv", {"node": "node", "group": "group"}, ["node", "group"]):
        groups[row["node"]].append(row["group"])
    rows = [{"node": node, "labels": labels} for node, labels in sorted(groups.items())]
    random.Random(0).shuffle(rows)
    return rows[: len(rows) * 3 // 5], rows[len(rows) * 3 // 5 :]


TEXT_AND_LABEL = ["text", "label"]
DATA_SETS = {
    "banking77": DataSet(
        "classify",
        "accuracy",
        tables("banking77/train.csv", "banking77/test.csv", text="text", label="category"),
        False,
    ),
    "mrpc": DataSet(
        "classify",
        "accuracy",
        tables("mrpc/train.tsv", "mrpc/dev.tsv", text="#1 String", text_pair="#2 String", label="Quality"),
        False,
    ),
    "wnut17": DataSet(
        "tag", "f1", lambda: (conll("wnut17/wnut17train.conll"), conll("wnut17/emerging.dev.conll")), False
    ),
    "cora": DataSet(
        "node",
        "accuracy",
        tables("cora/train.tsv", "cora/valid.tsv", header=["node", "label"], node="node", label="label"),
        False,
        {},
        graph={"edges": "cora/edges.tsv", "features": "cora/features.tsv"},
    ),
    "blogcatalog": DataSet("node", "f1", blogcatalog, False, {}, graph={"edges": "blogcatalog/edges.csv"}),
    "sst2": DataSet("classify", "accuracy", sst2, True),
    "stsb": DataSet("classify", "spearman", stsb, True),
    "sentiment_zh": DataSet(
        "classify",
        "accuracy",
        tables(
            "sentiment_zh/sentiment.train.data",
            "sentiment_zh/sentiment.valid.data",
            header=TEXT_AND_LABEL,
            text="text",
            label="label",
        ),
        True,
        CHINESE,
        1500,
    ),
    "peoples_daily": DataSet(
        "tag",
        "f1",
        lambda: (conll("peoples_daily/example.test"), conll("peoples_daily/example.dev")),
        True,
        CHINESE,
        1500,
    ),
}
