"""Nothing of the user's is destroyed, and a model's folder is held to what was saved."""

import json
import os
import shutil
import subprocess

import pytest
from harness import ROOT, VOCABULARY, Trained, answers, command, eventually, refused, run, write_tsv


@pytest.fixture(scope="module")
def options(tiny_bert, review_files):
    return {"model": tiny_bert, "batch_size": 8, "steps": 4, "save_every": 2, **review_files}


@pytest.fixture(scope="module")
def finished(options, tmp_path_factory):
    return Trained("classify", tmp_path_factory.mktemp("finished"), **options)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "run")


@pytest.fixture
def rows(review_files, tmp_path):
    return shutil.copyfile(review_files["valid"], tmp_path / "rows.tsv")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused_without_loss(folder, *words, **options):
    before = contents(folder)
    message = refused(*words, **options)
    assert contents(folder) == before
    return message


def in_shell(script):
    """For `through`: the script runs the program as "$@"."""
    return ["bash", "-c", script, "bash"]


LOSSES = {
    "the folder": lambda checkpoints: shutil.rmtree(checkpoints),
    "each step": lambda checkpoints: [shutil.rmtree(step) for step in checkpoints.iterdir()],
    "each state": lambda checkpoints: [os.truncate(state, 100) for state in checkpoints.glob("*/state.json")],
}


@pytest.mark.parametrize("lost", LOSSES)
def test_a_run_that_has_lost_its_checkpoints_is_not_started_again(lost, folder, options):
    LOSSES[lost](folder / "checkpoints")
    assert "--overwrite" in refused_without_loss(folder, "train", "classify", output=folder, resume=True, **options)


def test_a_run_killed_with_a_model_but_no_checkpoint_yet_starts_again(finished, options, tmp_path):
    endless = options | {"steps": 10**8, "save_every": 10**8, "eval_every": 50, "threads": 1}
    with subprocess.Popen(command("train", "classify", output=tmp_path, **endless), stderr=subprocess.DEVNULL) as job:
        saved = eventually((tmp_path / "lockstep.json").exists)
        job.kill()
    assert saved
    assert Trained("classify", tmp_path, resume=True, **options).weights == finished.weights


def test_results_never_replace_a_file_that_the_command_reads(folder, rows, tmp_path):
    (config := tmp_path / "options.toml").write_text("max-length = 20\n")
    os.link(folder / "vocab.txt", tmp_path / "hard")
    (tmp_path / "soft").symlink_to(config)
    given = {"model": folder, "data": rows, "config": config}
    for words, output, named in [
        ("predict", {"output": folder / "model.safetensors"}, "--model"),
        ("tokenize", {"output": tmp_path / "hard"}, "vocab.txt"),
        ("embed", {"output": tmp_path / "soft"}, "--config"),
        ("evaluate", {"report": rows}, "--data"),
        ("evaluate", {"report": tmp_path / "new", "output": folder / "../new"}, "same file"),
    ]:
        assert named in refused_without_loss(tmp_path, words, **given | output)


def test_results_may_replace_earlier_ones_beside_the_model_and_keep_their_mode(folder, rows):
    (results := folder / "predictions.jsonl").write_text("earlier")
    results.chmod(0o640)
    run("predict", model=folder, data=rows, output=results)
    assert (results.read_text().count("\n"), results.stat().st_mode & 0o777) == (11, 0o640)


@pytest.mark.parametrize("workers", [1, 2])
def test_redirected_streams_count_as_files(workers, folder, rows, tmp_path):
    given = {"model": folder, "workers": workers}
    reading = in_shell(f'exec "$@" < {rows}')
    assert "--data" in refused_without_loss(tmp_path, "predict", through=reading, data="-", output=rows, **given)
    appending = in_shell(f'exec "$@" >> {rows}')
    assert "standard output" in refused_without_loss(tmp_path, "evaluate", through=appending, data=rows, **given)


def test_a_text_in_a_folder_of_classes_is_an_input(folder, tmp_path):
    for label in ("good", "bad"):
        (tmp_path / "texts" / label).mkdir(parents=True)
        (tmp_path / "texts" / label / "1.txt").write_text("a film")
    text = tmp_path / "texts/bad/1.txt"
    assert str(text) in refused_without_loss(tmp_path, "predict", model=folder, data=tmp_path / "texts", output=text)


@pytest.mark.parametrize(
    ("task", "option", "name"),
    [
        ("classify", "train", "metrics.csv"),
        ("classify", "valid", "checkpoints/step-2/rows.tsv"),
        ("classify", "keras_weights", "model.safetensors"),
        ("mlm", "word_list", "vocab.txt"),
        ("node", "edges", "metrics.jsonl"),
        ("node", "features", "table.json"),
    ],
)
def test_overwriting_spares_an_input_that_lies_under_one_of_our_names(task, option, name, folder, rows, tiny_bert):
    given = {"train": rows, "model": None if task == "node" else tiny_bert, option: shutil.copy(rows, folder / name)}
    message = refused_without_loss(folder, "train", task, output=folder, overwrite=True, **given)
    assert f"its {name} is --{option.replace('_', '-')}" in message


def test_overwriting_keeps_each_files_mode_and_may_read_the_runs_own_options(folder):
    names = ["model.safetensors", "vocab.txt", "lockstep.json", "run.toml", "metrics.jsonl", "report.html"]
    for name in names:
        (folder / name).chmod(0o600)
    Trained("classify", folder, config=folder / "run.toml", overwrite=True)
    assert {(folder / name).stat().st_mode & 0o777 for name in names} == {0o600}


SMALL_FILES = in_shell('ulimit -f 40; exec "$@"')


def test_a_limit_on_file_size_is_named_and_leaves_no_partial_file(options, tmp_path):
    notes = run("train", "classify", through=SMALL_FILES, status=1, output=tmp_path, **options).stderr
    assert "File too large" in notes
    assert "ulimit -f" in notes
    assert not list(tmp_path.rglob("*partial*"))


def test_a_conversion_can_be_tried_again_and_replaces_only_a_model(folder, rows, tmp_path):
    given = {"model": folder, "output": (output := tmp_path / "converted")}
    assert "ulimit -f" in run("convert", through=SMALL_FILES, status=1, **given).stderr
    assert not output.exists()
    output.mkdir()
    (output / "model.safetensors.123.partial").write_text("as a kill leaves it")
    run("convert", **given)
    (output / "notes.txt").write_text("mine")
    assert "--overwrite" in refused_without_loss(output, "convert", **given)
    assert "--model" in refused_without_loss(output, "convert", model=output, output=output, overwrite=True)
    run("convert", format="tf", overwrite=True, **given)
    assert not [*output.glob("*partial"), *output.glob("*.safetensors"), *output.glob("config.json")]
    assert (output / "notes.txt").read_text() == "mine"
    assert answers("predict", model=output, data=rows) == answers("predict", model=folder, data=rows)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def first_half_of_the_lines(data):
    lines = data.splitlines(keepends=True)
    return b"".join(lines[: len(lines) // 2])


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("vocab.txt", first_half_of_the_lines, f"was saved with {len(VOCABULARY)} tokens"),
        ("vocab.txt", lambda data: data.replace(b"fine\ngreat", b"great\nfine"), "has changed"),
        ("model.safetensors", lambda data: data[:-4] + bytes(4), "has changed"),
        ("tokenizer_config.json", None, "missing"),
    ],
)
def test_a_file_that_is_not_as_it_was_saved_is_refused(name, change, said, folder, rows):
    edit(folder / name, change) if change else (folder / name).unlink()
    message = refused("predict" if name == "model.safetensors" else "tokenize", model=folder, data=rows)
    assert name in message
    assert said in message


def test_a_node_models_files_are_checked_too(tmp_path):
    files = {name: ROOT / f"examples/node/{name}.csv" for name in ("edges", "train")}
    [shard] = Trained("node", tmp_path, steps=1, **files).folder.glob("table-*")
    edit(shard, lambda data: data[:-4] + bytes(4))
    assert shard.name in refused("evaluate", model=tmp_path, data=files["train"])


def test_configuration_and_line_ends_may_be_edited(finished, folder, rows):
    edit(folder / "config.json", lambda data: data.replace(b'"good"', b'"praise"'))
    edit(folder / "tokenizer_config.json", lambda data: json.dumps(json.loads(data) | {"note": 1}).encode())
    edit(folder / "vocab.txt", lambda data: data.replace(b"\n", b"\r\n"))
    edited, saved = (answers("predict", model=model, data=rows) for model in (folder, finished.folder))
    assert [line["score"] for line in edited] == [line["score"] for line in saved]
    assert set(edited[0]["scores"]) == {"bad", "praise"}


def test_a_model_can_be_read_while_a_run_replaces_it(folder, rows, options, tmp_path):
    new = Trained("classify", tmp_path / "new", seed=1, **options).folder
    shutil.copytree(new, folder / ".model.next")
    shutil.copy(new / "model.safetensors", folder)
    assert answers("predict", model=folder, data=rows) == answers("predict", model=new, data=rows)


def test_a_folder_without_checksums_is_held_to_the_size_of_its_vocabulary(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/format-2/classify", tmp_path / "stored")
    given = {"model": folder, "data": write_tsv(tmp_path / "rows.tsv", [["a film"]], header=["text"])}
    edit(folder / "vocab.txt", first_half_of_the_lines)
    assert "vocab_size" in refused("predict", **given)
    edit(folder / "lockstep.json", lambda data: json.dumps(json.loads(data) | {"checksums": {}}).encode())
    assert len(answers("predict", **given)) == 1
