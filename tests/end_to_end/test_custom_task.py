"""The example of a task of one's own, which `make clients` builds against an installed copy of the library."""

import json
import subprocess

import harness
import pytest
from harness import ROOT, Trained, answers, assert_same_training, json_lines, refused, resumed_from

DATA = ROOT / "examples/custom-task/requests.jsonl"
OPTIONS = {
    "model": ROOT / "examples/tiny-model",
    "from_scratch": True,
    "train": DATA,
    "valid_fraction": 0.2,
    "batch_size": 7,
    "steps": 30,
    "save_every": 10,
    "keep_checkpoints": 3,
}


@pytest.fixture(scope="module", autouse=True)
def example_program():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "PROGRAM", ROOT / "build/custom-task/joint")
        yield


@pytest.fixture(scope="module")
def alone(example_program, tmp_path_factory):
    return Trained("joint", tmp_path_factory.mktemp("alone"), **OPTIONS)


def test_three_workers_that_accumulate_match_one(alone, tmp_path):
    three = Trained("joint", tmp_path, workers=3, grad_accum_steps=2, **OPTIONS)
    assert len(three.summary["peak_memory_mb"]) == 3
    assert_same_training(three, alone)
    assert three.series("accuracy") == alone.series("accuracy")


def test_a_resumed_run_ends_with_the_same_weights(alone, tmp_path):
    assert resumed_from(alone, 10, "joint", tmp_path / "resumed", **OPTIONS).weights == alone.weights


def test_its_own_option_is_in_the_help_the_config_and_the_check_on_resume(alone, tmp_path):
    assert "--slot-weight X" in harness.run("train", "joint", "--help").stdout
    assert "slot-weight = 1\n" in (alone.folder / "run.toml").read_text()
    options = OPTIONS | {"steps": 1, "slot_weight": 0.5}
    halved = Trained("joint", tmp_path, **options)
    assert halved.series("loss")[0] < 0.6 * alone.series("loss")[0]
    message = refused("train", "joint", output=tmp_path, resume=True, **options | {"slot_weight": 2})
    assert "--slot-weight is 2, but was 0.5" in message

    def loss(**given):
        return answers("evaluate", model=tmp_path, data=DATA, **given)[0]["loss"]

    assert loss() == pytest.approx((loss(slot_weight=0) + loss(slot_weight=1)) / 2)


def test_it_learns_its_data_and_predicts_from_its_folder(tmp_path):
    Trained("joint", tmp_path, **OPTIONS | {"valid_fraction": None, "steps": 200, "lr": 0.003, "save_every": None})
    rows = json_lines(DATA.read_text())
    assert answers("predict", model=tmp_path, data=DATA) == [{"intent": r["intent"], "slots": r["slots"]} for r in rows]
    assert answers("evaluate", model=tmp_path, data=DATA)[0]["accuracy"] == 1


def test_the_tasks_own_complaint_gets_a_file_and_a_line(alone, tmp_path):
    (tmp_path / "new.jsonl").write_text('\n{"text": "Play jazz", "intent": "music", "slots": []}\n')
    assert 'new.jsonl:2: "music" does not occur' in refused("evaluate", model=alone.folder, data=tmp_path / "new.jsonl")


def test_the_plain_program_embeds_with_the_model_but_cannot_predict(alone):
    def plain(command):
        words = [ROOT / "build/python/lockstep/bin/lockstep", command, "--model", alone.folder, "--data", "-"]
        return subprocess.run(words, input="Oslo\n", capture_output=True, text=True, check=False)

    assert len(json.loads(plain("embed").stdout)["embedding"]) == 64
    assert 'trained for "joint", a task that this program lacks' in plain("predict").stderr
