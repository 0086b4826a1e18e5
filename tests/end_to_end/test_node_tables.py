"""Graph files as businesses and benchmarks keep them, and the defaults that suit a few dense features."""

import csv
import json
import random

import numpy as np
import pytest
from harness import ROOT, Trained, answers, refused, run

CASES = ROOT / "tests/data/cases"


def files_of(case, **names):
    return {option: CASES / case / name for option, name in names.items()}


def dry_run(**options):
    """The summary, the warnings, and all the notes."""
    done = run("train", "node", dry_run=True, **options)
    warnings = done.stderr[done.stderr.find("warning:") :] if "warning:" in done.stderr else ""
    return json.loads(done.stdout), warnings, done.stderr


def test_a_node_table_trains_as_its_features_alone_do(tmp_path):
    given = files_of("label-in-features", edges="re.csv", train="rn.csv") | {"steps": 3}
    both = Trained("node", tmp_path / "both", features=given["train"], **given)
    apart = Trained("node", tmp_path / "apart", features=CASES / "label-in-features/rf.csv", **given)
    assert "label, so not a feature" in both.notes
    assert (both.folder / "model.safetensors").read_bytes() == (apart.folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("case", "names", "summary", "warning"),
    [
        ("missing-label-marks", ("e.txt", "m1.txt"), {"examples": 20}, "--missing-labels"),
        ("missing-label-marks", ("e.txt", "m100.txt"), {"examples": 20}, "--missing-labels"),
        ("integer-regression", ("ce.csv", "views.csv"), {"examples": 200}, "--regression"),
        ("pandas-index-as-node", ("edgeid.csv", "l.txt"), {"nodes": 20, "edges": 48}, ""),
        ("pandas-index-as-node", ("count.txt", "l.txt"), {}, "the numbers of nodes and edges"),
        ("user-item-ids-merged", ("edges.csv", "train.csv"), {"nodes": 3}, "--bipartite"),
        ("feature-list-and-label", ("e.txt", "dglnodes.csv", "dglnodes.csv"), {"features": 4, "examples": 20}, ""),
        ("feature-list-and-label", ("e.txt", "fl.tsv", "fl.tsv"), {"features": 4, "examples": 20}, ""),
        ("feature-list-and-label", ("e.txt", "content.tsv", "content.tsv"), {"features": 3, "examples": 20}, ""),
        ("feature-list-and-label", ("e.txt", "l.txt", "feat.json"), {"features": 10}, "read as indices"),
        ("matrix-market", ("pattern.mtx", "l1.txt"), {"nodes": 20, "edges": 48}, ""),
        ("matrix-market", ("comments.mtx", "l1.txt"), {"nodes": 20, "edges": 48}, ""),
        ("unnamed-forms", ("adjm.csv", "l.txt"), {"nodes": 20, "edges": 48}, ""),
    ],
)
def test_a_dry_run_reads_the_files_and_writes_nothing(tmp_path, case, names, summary, warning):
    given = files_of(case, **dict(zip(("edges", "train", "features"), names, strict=False)))
    found, warnings, _ = dry_run(output=tmp_path / "model", **given)
    assert {key: found[key] for key in summary} == summary
    assert warning in warnings and bool(warning) == bool(warnings)
    assert not (tmp_path / "model").exists()


def test_the_node_is_the_account_and_not_the_index():
    found, warnings, notes = dry_run(**files_of("pandas-index-as-node", edges="ce.csv", train="cl.csv"))
    assert 'nodes in "account"' in notes and not warnings
    assert found["examples"] == 200


def test_a_model_remembers_the_marks_of_a_missing_label(tmp_path):
    given = files_of("missing-label-marks", edges="e.txt", train="m1.txt")
    trained = Trained("node", tmp_path, missing_labels="-1", steps=1, **given)
    labelled = sum(row.split()[1] != "-1" for row in given["train"].read_text().splitlines())
    assert f"{20 - labelled} rows with no label" in trained.notes
    assert answers("evaluate", model=tmp_path, data=given["train"])[0]["count"] == labelled


def test_users_and_items_stay_apart_and_embed_gives_them_all(tmp_path):
    given = files_of("user-item-ids-merged", edges="edges.csv", train="train.csv")
    trained = Trained("node", tmp_path, bipartite=True, steps=1, **given)
    assert "6 nodes, 6 undirected edges" in trained.notes and "warning" not in trained.notes
    every = {(line["kind"], line["node"]): line["embedding"] for line in answers("embed", model=tmp_path, batch_size=4)}
    assert sorted(every) == [(kind, node) for kind in ("source", "target") for node in "123"]
    [user] = answers("embed", model=tmp_path, data="-", stdin="user_id\n2\n")
    np.testing.assert_allclose(user["embedding"], every["source", "2"], atol=1e-5)
    assert "--data is required" in refused("predict", model=tmp_path)


def test_a_new_node_needs_features_and_the_header_is_no_edge(tmp_path):
    given = files_of("new-node-advice", edges="edges.csv", features="features.csv", train="train.csv")
    assert "4 nodes, 3 undirected edges" in Trained("node", tmp_path, steps=1, **given).notes
    later = {"model": tmp_path, "data": "-", "stdin": "eve\n", "edges": CASES / "new-node-advice/edges2.csv"}
    assert "Pass --features" in refused("predict", **later)
    assert "label" in answers("predict", features=CASES / "new-node-advice/features2.csv", **later)[0]


def validated(case, folder, features="features.csv"):
    given = files_of(case, edges="edges.csv", features=features, train="train.csv", valid="valid.csv")
    return Trained("node", folder, threads=1, **given).summary


def test_regression_on_a_few_features_is_not_shrunk(tmp_path):
    validated("dropout-shrinks-regression", tmp_path)
    valid = CASES / "dropout-shrinks-regression/valid.csv"
    wanted = np.loadtxt(valid, delimiter=",", skiprows=1)[:, 1]
    found = np.array([line["value"] for line in answers("predict", model=tmp_path, data=valid)])
    assert 1 - np.mean((found - wanted) ** 2) / wanted.var() > 0.95


def test_a_rare_class_is_found(tmp_path):
    assert validated("dropout-loses-rare-class", tmp_path)["f1"] > 0.7


def test_raw_ages_and_incomes_are_learned_and_scaled_alike_later(tmp_path):
    assert validated("unscaled-features", tmp_path)["accuracy"] > 0.94
    given = files_of("unscaled-features", edges="edges.csv", data="valid.csv") | {"model": tmp_path}
    # An outlier with no edges would move statistics that were taken afresh.
    later = tmp_path / "later.csv"
    later.write_text((CASES / "unscaled-features/features.csv").read_text() + "9999,30,1e9,5\n")
    assert answers("evaluate", features=later, **given) == answers("evaluate", **given)


def test_a_huge_index_takes_no_room(tmp_path):
    (tmp_path / "features.txt").write_text("".join(f"{node} {node % 2}:1 1000000:1\n" for node in range(20)))
    given = files_of("unnamed-forms", edges="adjm.csv", train="l.txt")
    trained = Trained("node", tmp_path / "model", features=tmp_path / "features.txt", steps=1, **given)
    assert (trained.folder / "model.safetensors").stat().st_size < 100_000


def test_awkward_ids_labels_and_column_names_survive(tmp_path):
    draw = random.Random(0)
    pieces = [*",;\"' |#:{]\\=é节😀1%\t"]
    texts = [f"q{''.join(draw.sample(pieces, 6))}{letter}" for letter in "abcdefghijklmnop"]
    (start, end, node, label, kind, note), labels, ids = texts[:6], texts[6:8], texts[8:]

    def write(name, *rows):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
        return tmp_path / name

    edges = write("edges.csv", (start, end), *zip(ids, ids[2:], strict=False))
    table = write(
        "nodes.csv", (kind, node, label), *((labels[i % 2] + "!", id, labels[i % 2]) for i, id in enumerate(ids))
    )
    columns = {"source_column": start, "target_column": end, "node_column": node, "label_column": label}
    Trained("node", tmp_path / "model", edges=edges, features=table, train=table, steps=30, **columns)
    asked = write("asked.csv", (note, node), *((id + "?", id) for id in ids))
    lines = answers("predict", model=tmp_path / "model", edges=edges, features=table, data=asked, keep_columns=note)
    assert [(line["node"], line[note], line["label"]) for line in lines] == [
        (id, id + "?", labels[i % 2]) for i, id in enumerate(ids)
    ]
