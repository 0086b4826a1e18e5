"""Results in each format, with the input's own columns. Expected values are the JSON Lines of the same model."""

import csv
import io
import re
import subprocess

import numpy as np
import pytest
from harness import ROOT, Trained, answers, command, refused, run, write_jsonl

EXAMPLES = ROOT / "examples"
TICKETS = EXAMPLES / "classify/tickets.xlsx"
NEW = EXAMPLES / "classify/new.txt"
FP32 = {"precision": "fp32", "threads": 1}
TINY = {"model": EXAMPLES / "tiny-model", "from_scratch": True, "steps": 1}


def table(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Trained(
        "classify", tmp_path_factory.mktemp("tickets") / "model", train=TICKETS, sheet="Sorted", **TINY
    ).folder


def test_a_workbook_of_tickets_becomes_a_csv_of_ids_labels_and_scores(model, tmp_path):
    output = tmp_path / "sorted.csv"
    flags = FP32 | {"sheet": "New", "keep_columns": "id", "output_format": "csv", "output": output}
    assert "warning:" not in run("predict", model=model, data=TICKETS, workers=2, batch_size=1, **flags).stderr
    expected = answers("predict", model=model, data=NEW, batch_size=1)
    rows = table(output.read_text())
    assert list(rows[0])[:3] == ["id", "label", "score"]
    assert [(row["id"], row["label"], float(row["score"])) for row in rows] == [
        (str(2001 + number), line["label"], line["score"]) for number, line in enumerate(expected)
    ]
    assert "--sheet" in refused("predict", model=model, data=TICKETS)


def test_json_lines_stay_the_default_and_keep_a_column_named_as_an_answer_is(model, tmp_path):
    data = write_jsonl(tmp_path / "rows.jsonl", [{"id": 7, "text": "late", "label": "mine"}])
    result = run("predict", model=model, data=data, keep_columns="all", output=tmp_path / "out.CSV")
    assert "warning: " in result.stderr and "--output-format csv" in result.stderr
    assert (tmp_path / "out.CSV").read_text().startswith('{"id": 7, "text": "late", "input_label": "mine", "label": ')


def test_vectors_as_an_array_in_a_file_or_a_pipe_and_as_a_table(model, tmp_path):
    given = FP32 | {"model": model, "data": NEW, "batch_size": 2}
    expected = [line["embedding"] for line in answers("embed", **given)]
    run("embed", output_format="npy", output=tmp_path / "vectors.npy", **given)
    np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, rtol=1e-6)
    piped = subprocess.run(command("embed", output_format="npy", **given), capture_output=True, check=True).stdout
    assert piped == (tmp_path / "vectors.npy").read_bytes()
    rows = table(run("embed", output_format="tsv", **given).stdout, "\t")
    assert [[float(cell) for cell in row.values()] for row in rows] == expected
    assert "csv" in refused("embed", output_format="npy", keep_columns="all", **given)
    assert "embed" in refused("predict", output_format="npy", **given)


@pytest.mark.parametrize(
    ("task", "data", "inputs", "items"),
    [
        ("tag", "tag/train.conll", [{"text": ""}, {"text": "Maria Santos joined Acme in Lisbon"}], "entities"),
        ("mlm", "mlm/corpus.txt", [{"text": "none"}, {"text": "a [MASK] b [MASK]"}], "masks"),
    ],
)
def test_a_list_takes_a_row_for_each_item_though_the_first_answer_has_none(task, data, inputs, items, tmp_path):
    folder = Trained(task, tmp_path / "model", train=EXAMPLES / data, **TINY).folder
    given = FP32 | {"model": folder, "batch_size": 1, "keep_columns": "id"}
    given["data"] = write_jsonl(
        tmp_path / "new.jsonl", [row | {"id": name} for row, name in zip(inputs, "ab", strict=True)]
    )
    found = answers("predict", **given)[1][items]
    found = [candidate for mask in found for candidate in mask] if task == "mlm" else found
    rows = table(run("predict", output_format="csv", **given).stdout)
    assert found and [(row["row"], row["id"]) for row in rows] == [("1", "a")] + [("2", "b")] * len(found)
    for row, item in zip(rows[1:], found, strict=True):
        assert {
            key: type(value)(re.sub("^'(?=[-=+@])", "", row[f"{items}.{key}"])) for key, value in item.items()
        } == item


def test_a_node_that_the_graph_lacks_keeps_its_row(tmp_path):
    files = {"edges": EXAMPLES / "node/edges.csv", "train": EXAMPLES / "node/train.csv"}
    given = {"model": Trained("node", tmp_path / "model", steps=1, **files).folder, "batch_size": 1}
    given["data"] = write_jsonl(tmp_path / "new.jsonl", [{"node": "nobody", "id": 1}, {"node": "ada", "id": 2}])
    rows = table(run("predict", output_format="csv", **given).stdout)
    label = answers("predict", **given)[1]["label"]
    assert [(row["label"], bool(row["error"])) for row in rows] == [("", True), (label, False)]
    run("embed", output_format="npy", output=tmp_path / "nodes.npy", **given)
    assert np.isnan(np.load(tmp_path / "nodes.npy")).all(axis=1).tolist() == [True, False]
