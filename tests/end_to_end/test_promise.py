"""Workers, accumulation and stopping change the speed, never the result."""

import os
import signal
import subprocess
import time

import pytest
from harness import Trained, answers, assert_same_training, command, json_lines, refused, resumed_from, reviews


@pytest.fixture(scope="module")
def options(tiny_bert, review_files):
    """Six steps an epoch, the last of them on one example. Dropout is on."""
    return {"model": tiny_bert, "batch_size": 8, "steps": 30, "lr": 1e-3, **review_files}


@pytest.fixture(scope="module")
def alone(options, tmp_path_factory):
    return Trained("classify", tmp_path_factory.mktemp("alone"), **options)


@pytest.mark.parametrize(
    "division",
    [
        {"grad_accum_steps": 3},
        {"workers": 2},
        {"workers": 3},
        {"workers": 2, "micro_batch_size": 1},
        {"workers": 3, "grad_accum_steps": 2},
        {"threads": 2},
    ],
    ids=str,
)
def test_any_division_of_the_batch_matches_one_worker(division, alone, options, tmp_path):
    run = Trained("classify", tmp_path, **options, **division)
    assert_same_training(run, alone)
    assert run.series("count", "eval") == [11] * 6
    assert run.series("examples")[5] == 41
    assert len(run.summary["peak_memory_mb"]) == division.get("workers", 1)
    assert run.notes.count("new weights") == 1


@pytest.mark.parametrize("division", [{"workers": 2}, {"workers": 3, "grad_accum_steps": 2}], ids=str)
def test_workers_match_in_bf16(division, options, tmp_path):
    one = Trained("classify", tmp_path / "one", precision="bf16", **options)
    several = Trained("classify", tmp_path / "several", precision="bf16", **options, **division)
    assert_same_training(several, one, loss=2e-3, norm=1e-2)


@pytest.mark.parametrize("rule", [{"optimizer": "lamb", "ema": 0.9}, {"optimizer": "sgd"}], ids=str)
def test_other_optimizers_match_on_three_workers_and_resume(rule, options, tmp_path):
    options = options | rule | {"lr": 0.01, "save_every": 10, "keep_checkpoints": 3}
    one = Trained("classify", tmp_path / "one", **options)
    assert_same_training(Trained("classify", tmp_path / "three", workers=3, **options), one)
    assert resumed_from(one, 10, "classify", tmp_path / "resumed", **options).weights == one.weights


def test_bf16_follows_fp32(alone, options, tmp_path):
    rounded = Trained("classify", tmp_path, precision="bf16", **options)
    assert rounded.series("loss") != alone.series("loss")
    assert rounded.series("loss") == pytest.approx(alone.series("loss"), abs=0.03)


def test_dropout_and_the_seed_do_change_the_result(alone, options, tmp_path):
    for name, change in {"dropout": 0, "seed": 1}.items():
        other = Trained("classify", tmp_path / name, **options, **{name: change})
        assert other.series("loss")[0] != pytest.approx(alone.series("loss")[0], rel=1e-3)


def test_recompute_changes_no_bit(alone, options, tmp_path):
    assert Trained("classify", tmp_path, recompute=True, **options).weights == alone.weights


@pytest.mark.parametrize("machine", [{"threads": 2, "precision": "bf16", "batch_size": 41}, {"workers": 3}], ids=str)
def test_the_same_command_gives_the_same_bytes(machine, options, tmp_path):
    first, second = (Trained("classify", tmp_path / name, **options | machine) for name in "ab")
    assert first.weights == second.weights


def test_evaluate_and_predict_agree_on_three_workers(alone, review_files):
    [metrics] = answers("evaluate", model=alone.folder, data=review_files["valid"], workers=3, batch_size=2)
    assert sum(each["support"] for each in metrics.pop("by_class").values()) == metrics["count"] == 11
    assert metrics == pytest.approx({name: alone.summary[name] for name in metrics}, rel=1e-5)

    texts = "\n".join(text for text, _ in reviews(50, seed=3))
    one = answers("predict", model=alone.folder, data="-", stdin=texts)
    three = answers("predict", model=alone.folder, data="-", stdin=texts, workers=3, batch_size=4)
    assert len(one) == 50
    assert [line["scores"]["good"] for line in three] == pytest.approx(
        [line["scores"]["good"] for line in one], abs=1e-5
    )


def without_clocks(events):
    return [{name: value for name, value in event.items() if "seconds" not in name} for event in events]


@pytest.mark.parametrize("machine", [{"precision": "bf16"}, {"workers": 2, "valid": None}], ids=str)
def test_resuming_gives_the_bytes_and_the_log_of_the_unbroken_run(machine, options, tmp_path):
    options = options | machine | {"save_every": 3, "keep_checkpoints": 10, "log_every": 4}
    unbroken = Trained("classify", tmp_path / "unbroken", **options)
    for step in (9, 12):  # In mid-epoch, and at an epoch's end.
        resumed = resumed_from(unbroken, step, "classify", tmp_path / f"from{step}", **options)
        assert resumed.weights == unbroken.weights
        assert without_clocks(resumed.events) == without_clocks(unbroken.events)


def test_a_run_resumes_on_another_number_of_workers(options, tmp_path):
    options = options | {"steps": 130, "save_every": 10, "keep_checkpoints": 13, "eval_every": 65}
    two = Trained("classify", tmp_path / "two", workers=2, **options)
    for workers in (1, 3):
        resumed = resumed_from(two, 10, "classify", tmp_path / str(workers), workers=workers, **options)
        assert resumed.series("loss") == pytest.approx(two.series("loss"), rel=1e-3)
        assert resumed.series("loss")[:30] == pytest.approx(two.series("loss")[:30], rel=1e-4)
        assert resumed.series("grad_norm")[:30] == pytest.approx(two.series("grad_norm")[:30], rel=1e-3)


def test_a_damaged_checkpoint_is_passed_over(alone, options, tmp_path):
    Trained("classify", tmp_path, save_every=20, **options)
    with (tmp_path / "checkpoints/step-30/parameters.safetensors").open("r+b") as file:
        file.seek(-5, os.SEEK_END)
        file.write(b"\xff")
    resumed = Trained("classify", tmp_path, resume=True, **options)
    assert "passing over the checkpoint of step 30" in resumed.notes
    assert "step-20\n" in resumed.notes
    assert resumed.weights == alone.weights


@pytest.mark.parametrize(
    ("change", "named"),
    [({"lr": 0.5}, "--lr"), ({"batch_size": 4}, "--batch-size"), ({"steps": 20}, "--steps"), (None, "training data")],
)
def test_resuming_with_what_would_change_the_result_is_refused(change, named, alone, options):
    change = change or {"train": options["valid"]}
    assert named in refused("train", "classify", output=alone.folder, resume=True, **options | change)
    assert (alone.folder / "model.safetensors").read_bytes() == alone.weights


def test_resuming_with_renamed_labels_is_refused(alone, options, tmp_path):
    for role in ("train", "valid"):
        (tmp_path / role).write_text(options[role].read_text().replace("\tbad", "\tawful"))
    renamed = {role: tmp_path / role for role in ("train", "valid")}
    assert "labels" in refused("train", "classify", output=alone.folder, resume=True, **options | renamed)


def test_editing_the_model_spoils_no_checkpoint(options, tmp_path):
    Trained("classify", tmp_path, **options)
    with (tmp_path / "config.json").open("a") as config:
        config.write("\n")
    assert "resuming from" in Trained("classify", tmp_path, resume=True, **options).notes


@pytest.mark.parametrize(("workers", "sent"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_signal_saves_a_checkpoint_that_resumes_exactly(workers, sent, options, tmp_path):
    options = options | {
        "workers": workers,
        "lr_schedule": "constant",
        "valid": None,
        "precision": "fp32",
        "threads": 1,
    }
    log = tmp_path / "stopped/metrics.jsonl"
    arguments = command("train", "classify", output=log.parent, log_every=1, **options | {"steps": 100_000})
    with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not (log.exists() and log.stat().st_size):
                time.sleep(0.01)
            process.send_signal(sent)
            notes = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + sent, notes
    step = json_lines(log.read_text())[-1]["step"]
    assert f"checkpoints/step-{step}\n" in notes

    options["steps"] = step + 7
    resumed = Trained("classify", log.parent, resume=True, **options)
    assert resumed.series("step") == list(range(1, step + 8))
    assert resumed.weights == Trained("classify", tmp_path / "unbroken", **options).weights
