"""GraphSAGE: the same result on any layout of workers and servers, the saved model, and bad input."""

import json
import random
import shutil

import numpy as np
import pytest
from harness import ROOT, Trained, answers, assert_same_training, refused, run, shared_data
from safetensors.numpy import load_file

NODES = 61
STEPS = 30


def write_rows(path, rows):
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three communities, and an isolated node. At a batch size of 13, an epoch's last batch holds two of 41."""
    folder = tmp_path_factory.mktemp("graph")
    draw = random.Random(0)
    pairs = [(a, b) for a in range(NODES - 1) for b in range(a) if draw.random() < (0.2 if a % 3 == b % 3 else 0.02)]
    values = [[round(draw.gauss(node % 3 == column, 1), 3) for column in range(5)] for node in range(NODES)]
    sparse = [[f"{index}:{value}" for index, value in enumerate(row) if value > 0] for row in values]
    return {
        "edges": write_rows(folder / "edges.txt", [*pairs, (NODES - 1, NODES - 1)]),
        "dense": write_rows(folder / "dense.txt", [(node, *row) for node, row in enumerate(values)]),
        "sparse": write_rows(folder / "sparse.txt", [(node, *row) for node, row in enumerate(sparse)]),
        "train": write_rows(folder / "train.txt", [(node, "abc"[node % 3]) for node in range(20, NODES)]),
        "valid": write_rows(folder / "valid.txt", [(node, "abc"[node % 3]) for node in range(20)]),
    }


@pytest.fixture(scope="module")
def options(files):
    return {name: files[name] for name in ("edges", "train", "valid")} | {
        "steps": STEPS,
        "batch_size": 13,
        "samples": "3,2",
        "hidden": 12,
        "eval_every": 10,
        "best_metric": "recall",
        "clip_norm": 0.3,
    }


@pytest.fixture(scope="module")
def by_id(options, tmp_path_factory):
    """A model with a table and no features, saved in three shards."""
    return Trained("node", tmp_path_factory.mktemp("by_id"), **options | {"samples": "all,all", "workers": 3})


def assert_same_metrics(actual, expected):
    assert_same_training(actual, expected)
    for event in ("train", "eval"):
        for name in ("accuracy", "precision", "recall"):
            assert actual.series(name, event) == expected.series(name, event)


@pytest.mark.parametrize(
    ("features", "more"),
    [
        ("sparse", {"aggregator": "lstm"}),
        (None, {}),
        ("dense", {"embedding_dim": 7, "aggregator": "meanpool", "table_optimizer": "adam"}),
    ],
    ids=["features", "table", "both"],
)
def test_every_layout_gives_the_same_run(files, options, tmp_path, features, more):
    options = options | more | {"features": files.get(features)}
    alone = Trained("node", tmp_path / "alone", **options)
    assert_same_metrics(Trained("node", tmp_path / "workers", workers=3, grad_accum_steps=2, **options), alone)
    if features != "sparse":
        served = Trained("node", tmp_path / "servers", workers=2, servers=2, **options)
        assert_same_metrics(served, alone)
        assert len(served.summary["peak_memory_mb"]) == 4


def test_two_seed_nodes_on_four_workers(files, options, tmp_path):
    options = options | {"batch_size": 2, "features": files["sparse"], "embedding_dim": 7, "aggregator": "maxpool"}
    alone = Trained("node", tmp_path / "alone", **options)
    assert_same_metrics(Trained("node", tmp_path / "four", workers=4, **options), alone)


@pytest.mark.parametrize(
    ("optimizer", "before", "after"),
    [("adagrad", {"workers": 3}, {"servers": 2}), ("adam", {"servers": 2}, {})],
)
def test_a_checkpoint_resumes_in_another_layout(options, tmp_path, optimizer, before, after):
    options = options | {"table_optimizer": optimizer, "lr_schedule": "constant"}
    whole = Trained("node", tmp_path / "whole", **options)
    Trained("node", tmp_path / "parts", **options | before | {"steps": 10})
    resumed = Trained("node", tmp_path / "parts", resume=True, **options | after)
    assert "resuming from" in resumed.notes
    assert_same_metrics(resumed, whole)
    listed = json.loads((resumed.folder / "table.json").read_text())["shards"]
    assert sorted(path.name for path in resumed.folder.glob("table-*")) == [shard["file"] for shard in listed]


def test_the_best_model_evaluates_as_it_validated(files, by_id):
    assert by_id.summary["recall"] == max(by_id.series("recall", "eval"))
    [metrics] = answers("evaluate", model=by_id.folder, data=files["valid"], workers=2, batch_size=3)
    assert sum(each["support"] for each in metrics.pop("by_class").values()) == metrics["count"]
    assert metrics == pytest.approx({name: by_id.summary[name] for name in metrics}, rel=1e-5)


def test_python_gets_the_same_vectors_and_scores_from_the_saved_files(files, by_id):
    shards = json.loads((by_id.folder / "table.json").read_text())["shards"]
    assert len(shards) == 3
    x = np.concatenate([load_file(by_id.folder / shard["file"])["rows"] for shard in shards])
    weights = load_file(by_id.folder / "model.safetensors")
    links = np.zeros((NODES, NODES))
    for a, b in np.loadtxt(files["edges"], dtype=int):
        links[a, b] = links[b, a] = a != b
    means = links / np.maximum(links.sum(1, keepdims=True), 1)
    for layer in ("layers.0", "layers.1"):
        own = x @ weights[f"{layer}.own.weight"].T + weights[f"{layer}.own.bias"]
        vectors = own + means @ x @ weights[f"{layer}.neighbours.weight"].T
        x = np.maximum(vectors, 0)
    scores = np.exp(vectors @ weights["classifier.weight"].T + weights["classifier.bias"])

    nodes = [NODES - 1, 5, 40, 5]
    given = {"model": by_id.folder, "data": "-", "stdin": "".join(f"{node}\n" for node in nodes)}
    embedded = answers("embed", **given)
    assert [line["node"] for line in embedded] == [str(node) for node in nodes]
    np.testing.assert_allclose([line["embedding"] for line in embedded], vectors[nodes], atol=1e-4)
    predicted = [list(line["scores"].values()) for line in answers("predict", servers=2, batch_size=3, **given)]
    np.testing.assert_allclose(predicted, (scores / scores.sum(1, keepdims=True))[nodes], atol=1e-5)


def test_an_unknown_node_gets_an_error_line_in_its_place(by_id):
    lines = answers("predict", model=by_id.folder, data="-", stdin="3\n999\n4\n", batch_size=1)
    assert [(line["node"], "error" in line, "label" in line) for line in lines] == [
        ("3", False, True),
        ("999", True, False),
        ("4", False, True),
    ]


def test_a_model_without_a_table_predicts_on_another_graph(files, options, tmp_path):
    trained = Trained("node", tmp_path / "model", features=files["dense"], **options | {"samples": "all,all"})
    assert "table: none, since there are features" in trained.notes
    edges = write_rows(tmp_path / "edges.txt", [(f"n{a}", f"n{b}") for a, b in np.loadtxt(files["edges"], dtype=int)])
    features = write_rows(tmp_path / "features.txt", [["n" + row] for row in files["dense"].read_text().splitlines()])
    given = {"model": trained.folder, "data": "-"}
    [own] = answers("predict", stdin="7\n", **given)
    [renamed] = answers("predict", stdin="n7\n", edges=edges, features=features, **given)
    assert renamed["scores"] == pytest.approx(own["scores"], abs=1e-5)
    [rewired] = answers("predict", stdin="7\n", edges=write_rows(tmp_path / "few.txt", [(7, 8), (1, 2)]), **given)
    assert rewired["scores"] != pytest.approx(own["scores"], abs=1e-5)
    assert "trained on 5 features" in refused("predict", edges=files["edges"], features=files["sparse"], **given)


def test_several_labels_and_named_columns_carry_over(files, tmp_path):
    rows = [(name, "x", node) for node in range(NODES) for name in ("abc"[node % 3], "all")]
    train = write_rows(tmp_path / "train.txt", [("what", "note", "who"), *rows])
    columns = {"node_column": "who", "label_column": "what"}
    trained = Trained("node", tmp_path / "model", edges=files["edges"], train=train, multi_label=True, **columns)
    [metrics] = answers("evaluate", model=trained.folder, data=train)
    assert metrics["count"] == NODES
    assert metrics["f1"] > 0.95
    assert answers("predict", model=trained.folder, data="-", stdin="4\n")[0]["labels"] == ["all", "b"]


def test_many_numbered_classes_are_classes_and_fractions_are_regression(files, tmp_path):
    def predicted(name, label):
        train = write_rows(tmp_path / f"{name}.txt", [(node, label(node)) for node in range(NODES)])
        Trained("node", tmp_path / name, edges=files["edges"], train=train, steps=2, precision="bf16")
        return answers("predict", model=tmp_path / name, data=train)[0]

    assert len(predicted("classes", lambda node: node % 25)["scores"]) == 25
    assert list(predicted("numbers", lambda node: node / 4)) == ["node", "value"]


def test_a_missing_or_truncated_shard_is_named(files, by_id, tmp_path):
    folder = shutil.copytree(by_id.folder, tmp_path / "model")
    shard = sorted(folder.glob("table-*"))[1]
    shard.write_bytes(shard.read_bytes()[:-10])
    message = refused("predict", model=folder, data=files["valid"])
    assert shard.name in message and "truncated" in message
    shard.unlink()
    assert f"{shard.name}, which is missing" in refused("evaluate", model=folder, data=files["valid"])


def test_bad_input_is_refused_before_anything_is_written(files, options, tmp_path):
    def message(**changes):
        text = refused("train", "node", output=tmp_path / "model", **options | changes)
        assert not (tmp_path / "model").exists()
        return text

    assert "no table" in message(features=files["dense"], servers=1)
    assert "no input" in message(embedding_dim=0)
    assert "--edges is required" in message(edges=None)
    assert "--samples" in message(samples="5,0")
    assert "ragged.txt:3" in message(edges=write_rows(tmp_path / "ragged.txt", [(1, 2), (2, 3), (3,), (3, 4)]))
    assert 'stray.txt:2: node "77"' in message(train=write_rows(tmp_path / "stray.txt", [(1, "a"), (77, "b")]))
    assert 'new.txt:2: label "z"' in message(valid=write_rows(tmp_path / "new.txt", [(1, "a"), (2, "z")]))


def test_the_example_learns_with_default_options(tmp_path):
    example = ROOT / "examples/node"
    given = {name: example / f"{name}.csv" for name in ("edges", "train", "valid")}
    assert json.loads(run("train", "node", output=tmp_path, threads=1, **given).stdout)["accuracy"] > 0.8


def test_cora_with_default_options(tmp_path):
    given = {name: shared_data(f"cora/{name}.tsv") for name in ("edges", "features", "train", "valid")}
    run("train", "node", output=tmp_path, threads=1, **given)
    assert answers("evaluate", model=tmp_path, data=shared_data("cora/test.tsv"))[0]["accuracy"] > 0.785


def test_feature_columns_are_found_by_name(tmp_path):
    edges = write_rows(tmp_path / "edges.txt", [[i, (i + 1) % 6] for i in range(6)])
    labels = write_rows(tmp_path / "train.txt", [[i, "ab"[i % 2]] for i in range(6)])
    rows = [["node", "age", "posts"], *([i, 20 + i, i % 3] for i in range(6))]
    features = write_rows(tmp_path / "features.txt", rows)
    swapped = write_rows(tmp_path / "swapped.txt", [[node, second, first] for node, first, second in rows])
    trained = Trained("node", tmp_path / "model", edges=edges, features=features, train=labels, steps=1)
    given = {"model": trained.folder, "edges": edges, "data": "-", "stdin": "1\n"}
    assert answers("predict", features=swapped, **given) == answers("predict", features=features, **given)
