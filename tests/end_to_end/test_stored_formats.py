"""What a release stored opens in every later one. Never write tests/data/format-N again: add the next beside it."""

import shutil

import pytest
import transformers
from harness import ROOT, Trained, answers, json_lines


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/data/format-1", tmp_path / "stored"))


def test_a_stored_model_predicts_as_transformers_does():
    [theirs] = transformers.pipeline("text-classification", model="run")("a fine film")
    ours = answers("predict", model="run", data="rows.tsv")[0]
    assert (ours["label"], ours["score"]) == (theirs["label"], pytest.approx(theirs["score"], abs=1e-5))


def test_a_stored_checkpoint_resumes_to_the_losses_that_were_logged_then():
    events = json_lines((ROOT / "tests/data/format-1/run/metrics.jsonl").read_text())
    resumed = Trained("classify", "run", config="run/run.toml", resume=True)
    assert "resuming from run/checkpoints/step-3" in resumed.notes
    assert [event["loss"] for event in resumed.events] == pytest.approx([event["loss"] for event in events], rel=1e-4)
