"""What the commands say of a file of texts, and what a model remembers of it. tests/readers has each form."""

import json

import pytest
from harness import ROOT, Trained, answers, refused, run, write_jsonl

CASES = ROOT / "tests/data/cases"
TINY = {"model": ROOT / "examples/tiny-model", "from_scratch": True}


def dry_run(task, train, **options):
    result = run("train", task, train=train, dry_run=True, **TINY, **options)
    warnings = [part for part in ("\n" + result.stderr).split("\nwarning: ")[1:] if "vocabulary" not in part]
    return json.loads(result.stdout), warnings, result.stderr


def test_a_mark_of_a_missing_label_gets_a_warning_until_it_is_named():
    data = CASES / "missing-label-marks/minus1.jsonl"
    assert any("--missing-labels" in warning for warning in dry_run("classify", data)[1])
    summary, warnings, notes = dry_run("classify", data, missing_labels="-1", labels="low,mid,high")
    assert summary == {"examples": 45, "labels": {"low": 15, "mid": 15, "high": 15}}
    assert warnings == []
    assert "3 rows with no label" in notes


def test_joined_labels_are_split_or_taken_whole_as_a_flag_says():
    data = CASES / "joined-labels/hash.csv"
    assert "--single-label" in refused("train", "classify", train=data, dry_run=True, **TINY)
    summary, warnings, _ = dry_run("classify", data, single_label=True)
    assert (len(summary["labels"]), warnings) == (4, [])


def test_an_unused_text_is_named(tmp_path):
    _, warnings, notes = dry_run("seq2seq", CASES / "dropped-text/alpaca.jsonl")
    assert any('"instruction"' in warning and "--text-column" in warning for warning in warnings)
    assert 'unused  "instruction"' in notes
    rows = [{"text": f"the film was fine {i}", "context": "the plot was dull"} for i in range(40)]
    assert '"context" is not used' in dry_run("mlm", write_jsonl(tmp_path / "corpus.jsonl", rows))[2]


def test_a_folder_for_each_class(tmp_path):
    for name in ["good/1.txt", "good/2.txt", "bad/1.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("the film\nwas fine\n")
    assert dry_run("classify", tmp_path)[0] == {"examples": 3, "labels": {"bad": 1, "good": 2}}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("one-hot-columns/onehot.csv", {"label_column": "late,liked"}),
        ("multi-hot-lists/multihot_np.csv", {"labels": "good,bad,shipping"}),
        ("joined-labels/hash.csv", {"multi_label": True}),
    ],
)
def test_a_model_remembers_how_its_labels_were_written(tmp_path, name, options):
    data = CASES / name
    trained = Trained("classify", tmp_path / "model", train=data, valid=data, steps=1, **TINY, **options)
    [metrics] = answers("evaluate", model=trained.folder, data=data)
    assert metrics["count"] == 48
    assert metrics["loss"] == pytest.approx(trained.series("loss", "eval")[-1], abs=1e-5)
    assert len(answers("predict", model=trained.folder, data=CASES / "header-predicted-as-row/plain.csv")) == 3
