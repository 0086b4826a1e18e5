"""Bad input gets status 2 and one short message before the first step, and nothing is lost."""

import fcntl
import json
import os
import shutil
import subprocess

import pytest
import safetensors.torch
from harness import ROOT, Trained, command, refused, reviews, run, write_tsv


@pytest.fixture
def options(tiny_bert, review_files, tmp_path):
    return {"model": tiny_bert, "output": tmp_path / "out", "steps": 2, **review_files}


def assert_refused(options, *named):
    message = refused("train", "classify", **options)
    assert all(str(name) in message for name in named), message
    assert not options["output"].exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"batch_size": 8, "grad_accum_steps": 16}, ["--batch-size 8", "--grad-accum-steps 16"]),
        ({"max_length": 65}, ["--max-length 65", "64"]),
        ({"max_length": 65, "workers": 3}, ["--max-length 65"]),
        ({"bach_size": 8, "workers": 2}, ["--bach-size", "--batch-size"]),
        ({"num_layers": 3}, ["--num-layers 3"]),
        ({"min_workers": 1}, ["--min-workers", "--max-restarts"]),
        ({"min_workers": 2, "max_restarts": 1}, ["--min-workers", "1 worker"]),
        ({"best_metric": "bleu"}, ["--best-metric", "accuracy"]),
        ({"positive_label": "nice"}, ["--positive-label", "bad, good"]),
        ({"lr_schedule": "steep"}, ["--lr-schedule"]),
        ({"device": "cuda"}, ["--device cuda"]),
        ({"regression": True}, ["train.tsv:2", "not a number"]),
        ({"train": "absent.csv"}, ["absent.csv"]),
        ({"train": "-", "workers": 2}, ["standard input"]),
        ({"model": "./absent"}, ["./absent"]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_bad_options(change, named, options):
    assert_refused(options | change, *named)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("role", "content", "named"),
    [
        ("train", "", ["bad.tsv"]),
        ("train", "text\tlabel\na film\tgood\na plot\tbad\textra\na cast\tbad\n", ["bad.tsv:3"]),
        ("train", "text\tlabel\na film\tgood\na plot\tgood\n", ["bad.tsv", "one class"]),
        ("valid", "text\tlabel\na film\tgood\na plot\tneutral\n", ["bad.tsv:3", '"neutral"', "train.tsv", "bad, good"]),
    ],
    ids=["empty", "ragged", "one class", "unseen class"],
)
def test_bad_files(role, content, named, workers, options, tmp_path):
    (tmp_path / "bad.tsv").write_text(content)
    assert_refused(options | {role: tmp_path / "bad.tsv", "workers": workers}, *named)


def test_a_word_among_fractions_is_a_fault_and_not_a_class(options, tmp_path):
    data = write_tsv(tmp_path / "scores.tsv", [("a film", 0.5), ("a plot", "n/a"), ("a cast", 1.25), ("a story", 3)])
    assert_refused(options | {"train": data, "valid": None}, "scores.tsv:3", '"n/a"')


@pytest.mark.parametrize("damage", ["truncated", "missing", "misshapen", "not finite", "architecture"])
def test_bad_models(damage, options, tmp_path):
    model = shutil.copytree(options["model"], tmp_path / "model")
    weights = model / "model.safetensors"
    named = "bert.encoder.layer.1.output.dense.weight"
    tensors = safetensors.torch.load(weights.read_bytes())
    if damage == "truncated":
        os.truncate(weights, weights.stat().st_size // 2)
        named = weights
    elif damage == "architecture":
        weights.unlink()
        (model / "config.json").write_text(json.dumps({"model_type": "xlnet"}))
        named = '"xlnet"'
    else:
        tensor = tensors.pop(named)
        changed = {"misshapen": {named: tensor.T.contiguous()}, "not finite": {named: tensor / 0}, "missing": {}}
        safetensors.torch.save_file(tensors | changed[damage], weights)
    assert_refused(options | {"model": model}, named)


def test_an_encoder_with_no_head_cannot_predict(options):
    assert "no head" in refused("predict", model=options["model"], data=options["valid"])


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_that_holds_something_is_left_alone(options, tmp_path):
    folder = Trained("classify", **options).folder
    (folder / "notes.txt").write_text("mine")
    (folder / "checkpoints/mine.txt").write_text("mine")
    before = snapshot(folder)

    assert "--overwrite" in refused("train", "classify", **options)
    assert "absent.tsv" in refused("train", "classify", overwrite=True, **options | {"valid": "absent.tsv"})
    assert "--model" in refused("train", "classify", overwrite=True, **options | {"model": folder})
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert "in use" in refused("train", "classify", overwrite=True, **options)
    os.close(descriptor)
    assert snapshot(folder) == before

    again = Trained("classify", overwrite=True, **options | {"steps": 1})
    assert again.series("step") == [1]
    assert {path.name for path in (folder / "checkpoints").iterdir()} == {"step-1", "mine.txt"}
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("flag", ["resume", "overwrite"])
def test_a_model_that_is_not_ours_is_never_replaced(flag, options):
    before = snapshot(shutil.copytree(options["model"], options["output"]))
    assert "config.json" in refused("train", "classify", **options | {flag: True})
    assert snapshot(options["output"]) == before


def test_a_run_cannot_start_from_a_checkpoint_that_it_would_remove(options):
    best = Trained("classify", **options).folder / "checkpoints/step-2/best"
    assert "--model" in refused("train", "classify", overwrite=True, **options | {"model": best})


def test_weights_that_the_last_step_ruined_are_not_saved(options):
    ruin = {"steps": 1, "lr": 1e38, "lr_schedule": "constant", "valid": None}
    assert "not finite at step 1" in run("train", "classify", status=1, **options | ruin).stderr
    assert not list(options["output"].rglob("*.safetensors"))


def test_labels_with_two_readings_name_the_flag(options, tmp_path):
    scores = write_tsv(tmp_path / "scores.tsv", [(text, i) for i, (text, _) in enumerate(reviews(30))])
    assert_refused(options | {"train": scores, "valid": None}, "--regression", "--no-regression")
    lists = write_tsv(tmp_path / "lists.tsv", [("a film", '["a", "b"]'), ("a plot", '["a"]')])
    cells = write_tsv(tmp_path / "cells.tsv", [("a film", "a"), ("a plot", "a,b")])
    assert_refused(options | {"train": [lists, cells], "valid": None}, "cells.tsv:3", "--multi-label")


@pytest.mark.parametrize("output", ["/proc/lockstep", "/dev/null/lockstep"])
def test_an_output_that_cannot_be_written(output, options):
    assert "--output" in refused("train", "classify", **options | {"output": output})


def test_a_failed_prediction_leaves_the_output_file_as_it_was(options, tmp_path):
    model = Trained("classify", **options).folder
    data = write_tsv(tmp_path / "texts.tsv", [*reviews(40_000), ("a", "b", "c")])
    (tmp_path / "answers.jsonl").write_text("earlier")
    assert "texts.tsv:40002" in refused("tokenize", model=model, data=data, output=tmp_path / "answers.jsonl")
    assert (tmp_path / "answers.jsonl").read_text() == "earlier"
    assert "--data" in refused("predict", model=model, data=data, output=data)


def test_a_later_format_is_refused(options):
    folder = Trained("classify", **options).folder
    for path in (folder / "lockstep.json", folder / "checkpoints/step-2/state.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "version 99" in refused("predict", model=folder, data=options["valid"])
    assert "version 99" in refused("train", "classify", resume=True, **options)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(workers, options):
    # The rate is 0 for four updates, and then so large that the fifth ruins the weights.
    ruin = {"lr": 1e30, "lr_schedule": "3:0,4:1", "steps": 20, "save_every": 4, "valid": None, "workers": workers}
    result = run("train", "classify", status=1, **options | ruin)
    assert result.stderr.count("is not finite at step 6\n") == 1, result.stderr
    assert [path.name for path in (options["output"] / "checkpoints").iterdir()] == ["step-4"]
    assert not (options["output"] / "model.safetensors").exists()


def test_torchrun_is_refused(options):
    launcher = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"}
    arguments = command("train", "classify", **options)
    result = subprocess.run(arguments, env=os.environ | launcher, capture_output=True, text=True, check=False)
    assert (result.returncode, "torchrun" in result.stderr) == (2, True)
    assert not options["output"].exists()


def test_a_users_own_mpirun_is_joined_and_errs_once(options):
    mpirun = [ROOT / ".env/build/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    bad = subprocess.run(mpirun + command("train", "classify", colour=1), capture_output=True, text=True, check=False)
    assert (bad.returncode, bad.stderr.count("error:")) == (2, 1)
    good = subprocess.run(mpirun + command("train", "classify", **options), capture_output=True, text=True, check=True)
    assert len(json.loads(good.stdout)["peak_memory_mb"]) == 2
