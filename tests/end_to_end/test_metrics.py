"""Metrics that expose a bad model, and what a run says of one."""

import json
import random
import shutil

import pytest
from harness import (
    ROOT,
    Trained,
    answers,
    json_lines,
    near,
    refused,
    resumed_from,
    reviews,
    run,
    write_jsonl,
    write_tsv,
)
from sklearn import metrics as sk
from test_watching import TINY, Report


def by_class(truth, found, names):
    columns = sk.precision_recall_fscore_support(truth, found, zero_division=0)
    keys = ("precision", "recall", "f1", "support")
    return {
        name: {key: column[i].item() for key, column in zip(keys, columns, strict=True)} for i, name in enumerate(names)
    }


@pytest.fixture(scope="module")
def noisy():
    """Each text is there twice, and a third of the copies have the other label, so scores tie across the classes."""
    rows = reviews(15, seed=1)
    return rows + [
        (text, {"good": "bad", "bad": "good"}[label] if i % 3 == 0 else label) for i, (text, label) in enumerate(rows)
    ]


@pytest.fixture(scope="module")
def binary(tiny_bert, review_files, noisy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary")
    options = {"train": review_files["train"], "valid": write_tsv(folder / "valid.tsv", noisy), "positive_label": "bad"}
    return Trained("classify", folder / "run", model=tiny_bert, steps=6, lr=1e-3, best_metric="auc", **options)


@pytest.mark.parametrize("workers", [1, 3])
def test_two_classes_get_scikit_learns_auc_and_average_precision(workers, binary, noisy):
    given = {"model": binary.folder, "data": binary.folder.parent / "valid.tsv", "batch_size": 1}
    lines = answers("predict", **given)
    truth, scores = [label for _, label in noisy], [line["scores"]["bad"] for line in lines]
    assert len(set(scores)) == 15
    [ours] = answers("evaluate", workers=workers, **given)
    positive = [label == "bad" for label in truth]
    assert ours["auc"] == pytest.approx(sk.roc_auc_score(positive, scores))
    assert ours["average_precision"] == pytest.approx(sk.average_precision_score(positive, scores))
    assert ours["by_class"] == near(by_class(truth, [line["label"] for line in lines], ["bad", "good"]))
    assert binary.summary["auc"] == max(binary.series("auc", "eval"))


def test_data_of_one_class_has_no_auc(binary):
    [metrics] = answers("evaluate", model=binary.folder, data="-", stdin="text\tlabel\nfine\tgood\nwarm\tgood\n")
    assert (metrics["auc"], metrics["average_precision"]) == (None, None)


def test_evaluate_writes_the_page_for_its_own_file(binary, noisy, tmp_path):
    data = write_tsv(tmp_path / "test.tsv", noisy[10:])
    given = {"model": binary.folder, "data": data}
    [metrics] = answers("evaluate", report=tmp_path / "page.html", workers=2, **given)
    report = Report(tmp_path / "page.html")
    assert {row[0]: (int(row[1]), row[5]) for row in report.table("classes")} == {
        name: (own["support"], f"{own['f1']:.3f}") for name, own in metrics["by_class"].items()
    }
    assert len(report.table("mistakes")) == round(20 * (1 - metrics["accuracy"])) > 0
    assert all(row[1].startswith(f"{data}:") for row in report.table("mistakes"))
    assert "binary: those of the positive class, &#34;bad&#34;" in report.source

    before = data.read_text()
    assert "--report" in refused("evaluate", report=data, **given)
    assert "--report" in refused("evaluate", report=tmp_path / "same", output=tmp_path / "same", **given)
    assert data.read_text() == before


def test_a_regression_is_chosen_by_rmse_and_stands_beside_the_mean(tiny_bert, tmp_path):
    rows = [(text, i % 7 + 0.5) for i, (text, _) in enumerate(reviews(40))]
    train, valid = write_tsv(tmp_path / "train.tsv", rows[:20]), write_tsv(tmp_path / "valid.tsv", rows[20:])
    trained = Trained("classify", tmp_path / "run", model=tiny_bert, train=train, valid=valid, steps=3, eval_every=1)
    truth = [value for _, value in rows[20:]]
    found = [line["value"] for line in answers("predict", model=trained.folder, data=valid)]
    assert [trained.summary[name] for name in ("rmse", "mae", "r2")] == pytest.approx(
        [score(truth, found) for score in (sk.root_mean_squared_error, sk.mean_absolute_error, sk.r2_score)], abs=1e-4
    )
    assert "keeping the best rmse" in trained.notes
    assert trained.summary["rmse"] == min(trained.series("rmse", "eval"))
    of_the_mean = sk.root_mean_squared_error(truth, [sum(truth) / 20] * 20)
    assert f"against {of_the_mean:.4f} for always answering the mean" in trained.notes
    assert "warning: the model is no better than always answering the mean" in trained.notes


def test_a_tie_goes_to_the_lower_loss_and_is_no_gain_for_patience(tiny_bert, tmp_path):
    data = write_tsv(tmp_path / "rows.tsv", [("fine", "good"), ("dull", "bad")] * 4)
    options = {"model": tiny_bert, "train": data, "valid": data, "dropout": 0, "lr": 1e-3, "lr_schedule": "constant"}
    options |= {"steps": 100, "eval_every": 2, "patience": 5, "save_every": 2, "keep_checkpoints": 3}
    trained = Trained("classify", tmp_path / "run", **options)
    accuracies, losses = trained.series("accuracy", "eval"), trained.series("loss", "eval")
    assert accuracies[-6:] == [1] * 6
    assert accuracies.count(1) == 6
    assert trained.summary["loss"] == min(losses) < losses[-6]
    assert "warning" not in trained.notes
    resumed = resumed_from(trained, trained.summary["steps"] - 4, "classify", tmp_path / "resumed", **options)
    assert resumed.weights == trained.weights


def test_a_released_regression_resumes_with_spearman_and_keeps_the_first_of_a_tie(tmp_path, monkeypatch):
    """The stored run took six steps, and has lost its checkpoint after the third."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/data/format-2-criterion", tmp_path / "stored"))
    then = (tmp_path / "stored/run/metrics.jsonl").read_text()
    spearmans = [line["spearman"] for line in json_lines(then) if line["event"] == "eval"]
    assert spearmans[-1] == spearmans[-2] == max(spearmans)
    files = {"edges": "edges.csv", "train": "values.csv", "valid": "values.csv"}
    resumed = Trained("node", "run", resume=True, steps=6, eval_every=1, hidden=4, embedding_dim=4, **files)
    assert "keeping the best spearman" in resumed.notes
    assert resumed.summary["best_step"] == 1 + spearmans.index(max(spearmans))


def test_a_node_model_of_coin_flips_is_warned_of(tmp_path):
    generator = random.Random(0)
    (tmp_path / "edges.txt").write_text("".join(f"{i} {generator.randrange(200)}\n" for i in range(200)))
    labels = [(i, "rare" if i % 50 == 0 else generator.choice("aab")) for i in range(200)]
    train = write_tsv(tmp_path / "train.tsv", labels[:100], ("node", "label"))
    valid = write_tsv(tmp_path / "valid.tsv", labels[100:], ("node", "label"))
    trained = Trained("node", tmp_path / "run", edges=tmp_path / "edges.txt", train=train, valid=valid, steps=20)
    share = [label for _, label in labels[100:]].count("a") / 100
    report = Report(trained.folder / "report.html")
    for text in (trained.notes, report.source.replace("&#34;", '"')):
        assert f'against {share:.4f} for always answering the majority class, "a"' in text
        assert "the model is no better than" in text
        assert '"rare"' in text.partition("never predicted:")[2].partition("\n")[0]
    assert "macro averages" in report.source
    assert ["rare", "2", "0", "0.000", "0.000", "0.000", "2"] in [row[:7] for row in report.table("classes")[:2]]


def test_a_run_that_ends_too_soon_is_told_so(tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n\n".join(text for text, _ in reviews(60)))
    options = {"max_length": 16, "steps": 8, "eval_every": 2, "lr": 3e-3, "lr_schedule": "constant"}
    trained = Trained("lm", tmp_path / "run", train=corpus, valid=corpus, **options, **TINY)
    assert "warning: validation was still improving at the end: perplexity" in trained.notes


def test_fifty_thousand_classes_are_saved_read_and_answered(tmp_path):
    """Where a JSON object searches its keys at each insertion, each of these commands makes 10^9 comparisons."""
    names = [f"c{i}" for i in range(50_000)]
    train = write_jsonl(tmp_path / "train.jsonl", [{"text": "a", "label": name} for name in names])
    valid = write_jsonl(tmp_path / "valid.jsonl", [{"text": "a", "label": name} for name in names[:8]])
    trained = Trained("classify", tmp_path / "run", train=train, valid=valid, steps=1, **TINY)
    config = json.loads((trained.folder / "config.json").read_text())
    assert list(config["id2label"].values()) == list(config["label2id"]) == sorted(names)
    for name in ("metrics.jsonl", "metrics.csv", "report.html", "checkpoints/step-1/state.json"):
        assert (trained.folder / name).stat().st_size < 50_000, name
    assert json.loads(run("evaluate", model=trained.folder, data=valid).stdout)["by_class"].keys() >= set(names[:8])
    assert len(answers("predict", model=trained.folder, data="-", stdin="a\n")[0]["scores"]) == 50_000
