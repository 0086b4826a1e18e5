"""Training a classifier from users' files, and what the output folder holds."""

import csv
import gzip
import io
import json
import os
import shutil
import subprocess

import pytest
import tomllib
from harness import Trained, answers, command, json_lines, reviews, run, shared_data, write_jsonl, write_tsv

ROWS = [*reviews(14), ('a "fine", warm; café', "good"), ("cold, dull café", "bad")]


def table(delimiter, header=("text", "label"), ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([header, *ROWS])
    return text.getvalue()


JSON_LINES = "".join(json.dumps({"label": label, "text": text}) + "\n" for text, label in ROWS)
SAME_ROWS = {
    "csv": table(",").encode(),
    "json lines": JSON_LINES.encode(),
    "spreadsheet tsv in utf-16": table("\t", ending="\r\n").encode("utf-16"),
    "semicolons in windows-1252": table(";", ending="\r\n").encode("cp1252"),
    "byte-order mark and capitals": table(",", header=("TEXT", "Label")).encode("utf-8-sig"),
    "old mac line ends": table(",", ending="\r").encode(),
    "title and empty rows": ("Film reviews,\n,\n" + table(",", ending="\n\n") + ",\n  \n").encode(),
    "no header": "".join(f"{label}\t{text}\n" for text, label in ROWS).encode(),
    "gzip": gzip.compress(JSON_LINES.encode()),
}


@pytest.fixture(scope="module")
def from_tsv(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tsv")
    return Trained("classify", folder / "out", model=tiny_bert, train=write_tsv(folder / "rows.tsv", ROWS), steps=3)


@pytest.mark.parametrize("form", SAME_ROWS)
def test_the_same_rows_in_any_form_give_the_same_model(form, from_tsv, tiny_bert, tmp_path):
    (tmp_path / "rows").write_bytes(SAME_ROWS[form])
    other = Trained("classify", tmp_path / "out", model=tiny_bert, train=tmp_path / "rows", steps=3)
    assert other.weights == from_tsv.weights
    assert (other.folder / "config.json").read_text() == (from_tsv.folder / "config.json").read_text()


def test_several_training_files_are_one(from_tsv, tiny_bert, tmp_path):
    second = write_jsonl(tmp_path / "b.jsonl", [{"text": text, "label": label} for text, label in ROWS[5:]])
    files = [write_tsv(tmp_path / "a.tsv", ROWS[:5]), second]
    assert Trained("classify", tmp_path / "out", model=tiny_bert, train=files, steps=3).weights == from_tsv.weights


@pytest.mark.parametrize(
    ("train", "valid", "counts", "columns", "labels"),
    [
        ("sst2/train.tsv", "sst2/dev.tsv", (67349, 872), (1, None, 2), 2),
        ("sst2/sentences.tsv", "sst2/dev.tsv", (6920, 872), (1, None, 2), 2),
        ("banking77/train.csv", "banking77/test.csv", (10003, 3080), (1, None, 2), 77),
        ("mrpc/train.tsv", "mrpc/dev.tsv", (3668, 408), (4, 5, 1), 2),
        ("stsb/train.tsv", "stsb/dev.tsv", (5749, 1500), (8, 9, 10), 1),
        ("sentiment_zh/sentiment.train.data", "sentiment_zh/sentiment.valid.data", (16883, 2111), (1, None, 2), 2),
        ("sentiment_zh/sentiment.test.data", "sentiment_zh/sentiment.valid.data", (2111, 2111), (1, None, 2), 2),
    ],
)
def test_real_files_train_with_no_input_flag(train, valid, counts, columns, labels, tiny_bert, tmp_path):
    files = {"train": shared_data(train), "valid": shared_data(valid)}
    trained = Trained("classify", tmp_path, model=tiny_bert, steps=2, max_length=16, **files)
    assert f"training: {counts[0]:,} examples" in trained.notes
    assert trained.summary["count"] == counts[1]
    card = json.loads((tmp_path / "lockstep.json").read_text())
    assert tuple((card["columns"][role] or {}).get("number") for role in ("text", "text_pair", "label")) == columns
    assert len(card["labels"]) == labels
    assert len(answers("predict", model=tmp_path, data=files["valid"])) == counts[1]


@pytest.fixture(scope="module")
def learned(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    data = write_tsv(folder / "reviews.tsv", reviews(400))
    options = {"valid_fraction": 0.2, "lr": 3e-3, "epochs": 15, "log_every": 5, "save_every": 40, "from_scratch": True}
    return Trained("classify", folder / "out", model=tiny_bert, train=data, **options)


def test_a_model_learns_from_scratch(learned):
    assert learned.summary["count"] == 80
    assert learned.summary["accuracy"] > 0.95
    lines = answers("predict", model=learned.folder, data="-", stdin="the film was very lovely\nthe plot, is awful\n")
    assert [line["label"] for line in lines] == ["good", "bad"]


def test_the_folder_holds_the_documented_files(learned):
    model = {"config.json", "model.safetensors", "vocab.txt", "tokenizer_config.json", "lockstep.json"}
    run = {"run.toml", "metrics.jsonl", "metrics.csv", "report.html", "runs", "checkpoints"}
    assert {path.name for path in learned.folder.iterdir()} == model | run
    assert {path.name for path in (learned.folder / "checkpoints").iterdir()} == {"step-120", "step-150"}
    counters = {"event", "step", "epoch", "lr", "grad_norm", "examples", "tokens", "seconds", "data_seconds"}
    assert set(learned.events[0]) == counters | {"wait_seconds", "loss", "accuracy", "precision", "recall"}
    assert learned.series("examples")[-1] == 15 * 320


def test_run_toml_repeats_the_run(learned, tmp_path):
    options = tomllib.loads((learned.folder / "run.toml").read_text())
    assert (options["warmup"], options["positive-label"], options["max-length"]) == (0.1, "good", 64)
    run("train", "classify", config=learned.folder / "run.toml", output=tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == learned.weights


def test_the_best_model_is_kept_and_patience_stops_the_run(tiny_bert, tmp_path):
    # With its labels swapped, validation gets worse as training goes on.
    swapped = [(text, "good" if label == "bad" else "bad") for text, label in reviews(64)]
    files = {"train": write_tsv(tmp_path / "t.tsv", reviews(64)), "valid": write_tsv(tmp_path / "v.tsv", swapped)}
    options = {"steps": 500, "lr": 2e-3, "warmup": 0, "eval_every": 10, "patience": 2, "best_metric": "loss"}
    trained = Trained("classify", tmp_path / "out", model=tiny_bert, workers=2, **files, **options)
    losses = trained.series("loss", "eval")
    assert losses.index(min(losses)) == len(losses) - 3
    assert trained.summary["steps"] == 10 * (len(losses) - 1)  # The first is of step 0.
    assert "64 of 64 validation examples" in trained.notes
    [saved] = answers("evaluate", model=trained.folder, data=files["valid"])
    assert saved["loss"] == pytest.approx(min(losses), rel=1e-5) == trained.summary["loss"]


def test_comma_separated_labels_equal_lists(tiny_bert, tmp_path):
    labels = [["b", "a"], ["c"], ["a", "c"], ["b"]] * 4
    rows = [(text, chosen) for (text, _), chosen in zip(ROWS, labels, strict=True)]
    cells = write_tsv(tmp_path / "cells.tsv", [(text, ", ".join(chosen)) for text, chosen in rows])
    lists = write_jsonl(tmp_path / "lists.jsonl", [{"text": text, "label": chosen} for text, chosen in rows])
    first = Trained("classify", tmp_path / "a", model=tiny_bert, train=cells, multi_label=True, steps=2)
    assert Trained("classify", tmp_path / "b", model=tiny_bert, train=lists, steps=2).weights == first.weights
    assert answers("evaluate", model=first.folder, data=cells) == answers("evaluate", model=first.folder, data=lists)
    assert answers("predict", model=first.folder, data=cells, threshold=0.01)[0]["labels"] == ["a", "b", "c"]


def test_numeric_labels_sort_by_value_and_ignore_a_zero_fraction(tiny_bert, tmp_path):
    data = write_tsv(tmp_path / "rows.tsv", [(text, ["10.0", "9", "10"][i % 3]) for i, (text, _) in enumerate(ROWS)])
    trained = Trained("classify", tmp_path / "out", model=tiny_bert, train=data, steps=1)
    assert '9 (5), 10 (11); the positive label is "10"' in trained.notes


@pytest.mark.parametrize("head", ["pooler", "cls"])
def test_training_further_keeps_the_head_only_for_the_same_labels(head, tiny_bert, review_files, tmp_path):
    first = Trained("classify", tmp_path / "a", model=tiny_bert, head=head, steps=2, num_layers=1, **review_files)
    same = Trained("classify", tmp_path / "b", model=first.folder, steps=1, lr=0, **review_files)
    assert same.weights == first.weights
    data = write_tsv(tmp_path / "other.tsv", [(text, label.upper()) for text, label in ROWS])
    other = Trained("classify", tmp_path / "c", model=first.folder, train=data, steps=1)
    assert "new weights: classifier.weight, classifier.bias" in other.notes


def test_the_input_flags_of_training_carry_over(tiny_bert, tmp_path):
    rows = [f"{text} žluť|no {i}|{label}\n" for i, (text, label) in enumerate(reviews(10))]
    data = tmp_path / "rows.txt"
    data.write_text("text|text_pair|label\n" + "".join(rows), encoding="cp1250")
    flags = {"delimiter": "|", "encoding": "windows-1250", "text_column": "text"}
    folder = Trained("classify", tmp_path / "out", model=tiny_bert, train=data, steps=1, **flags).folder
    assert answers("evaluate", model=folder, data=data)[0]["count"] == 10
    plain = "\n".join(row.split("|")[0] for row in rows)
    assert answers("tokenize", model=folder, data=data) == answers("tokenize", model=folder, data="-", stdin=plain)


def test_a_decimal_comma_in_plain_text_is_no_delimiter(learned):
    lines = answers("tokenize", model=learned.folder, data="-", stdin="a film 3,5\nthe plot 12,9\n")
    assert [line["tokens"][-3:-1] for line in lines] == [[",", "5"], [",", "9"]]


def test_labels_that_look_like_slips_are_warned_of(tiny_bert, tmp_path):
    data = write_tsv(tmp_path / "rows.tsv", [*ROWS, ("a film", "Good"), ("a plot", "NaN"), ("a cast", "\uff42ad.")])
    notes = Trained("classify", tmp_path / "out", model=tiny_bert, train=data, steps=1).notes
    assert 'warning: the labels "Good" and "good"' in notes
    assert 'warning: the labels "bad" and "\uff42ad."' in notes
    assert 'warning: the label "NaN"' in notes


def test_numbers_match_the_labels_that_transformers_left_unnamed(learned, tmp_path):
    folder = shutil.copytree(learned.folder, tmp_path / "model", ignore=shutil.ignore_patterns("lockstep.json"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"id2label": None, "label2id": None}))
    numbered = write_tsv(tmp_path / "numbered.tsv", [(text, int(label == "good")) for text, label in ROWS])
    named = write_tsv(tmp_path / "named.tsv", ROWS)
    [expected] = answers("evaluate", model=learned.folder, data=named)
    expected["by_class"] = {"LABEL_0": expected["by_class"]["bad"], "LABEL_1": expected["by_class"]["good"]}
    assert answers("evaluate", model=folder, data=numbered) == [expected]


def test_a_warm_up_that_outlasts_the_run_is_warned_of(tiny_bert, review_files, tmp_path):
    trained = Trained(
        "classify", tmp_path, model=tiny_bert, steps=3, lr=1, lr_schedule="1000:1,2000:0.1", **review_files
    )
    assert "warning: the warm-up takes 1,000 steps" in trained.notes
    assert trained.series("lr") == pytest.approx([0, 0.001, 0.002])


def test_predict_answers_a_line_before_the_next_arrives(learned):
    arguments = command("predict", model=learned.folder, data="-")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for text, label in [("a great film", "good"), ("a dull film", "bad")]:
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["label"] == label
    assert process.returncode == 0


def test_the_memory_of_predict_does_not_grow_with_its_input(learned, tmp_path):
    peaks = []
    for count in (5_000, 50_000):
        (tmp_path / "texts.txt").write_text(("fine" + " " * 1000 + "film\n") * count)
        options = {"data": tmp_path / "texts.txt", "output": tmp_path / "out.jsonl", "threads": 1}
        arguments = command("predict", model=learned.folder, **options)
        # A child's peak starts at its parent's, so a small shell stands between, and reads the program's own.
        watch = '"$@" & while p=$(grep -s VmHWM /proc/$!/status); do peak=$p; sleep 0.02; done; wait $! && echo $peak'
        peaks.append(int(subprocess.check_output(["sh", "-c", watch, "sh", *arguments]).split()[1]))
        assert len(json_lines(options["output"].read_text())) == count
    assert peaks[1] < peaks[0] + 10_000  # In kilobytes; the input grew by 45,000.


def test_doctor_tries_a_collective():
    assert "ok: 3 workers summed" in run("doctor", workers=3).stdout


def test_the_program_needs_no_environment(learned):
    arguments = command("predict", model=learned.folder, data="-", workers=2)
    result = subprocess.run(arguments, input=b"a fine film", env={}, cwd=os.sep, capture_output=True, check=True)
    assert json.loads(result.stdout)["label"] == "good"
