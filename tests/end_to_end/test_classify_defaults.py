"""What makes a default classifier a good one: the linear start, scaled targets, class weights, splits and windows."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import safetensors.torch
import sklearn.linear_model
import torch
from harness import (
    BAD,
    GOOD,
    PLAIN,
    ROOT,
    Trained,
    answers,
    assert_same_training,
    refused,
    resumed_from,
    reviews,
    run,
    write_jsonl,
    write_tsv,
)
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

CASES = ROOT / "tests/data/cases"
ROWS = reviews(60)
TEXTS = [text for text, _ in ROWS]
FROZEN = {"steps": 1, "lr": 0}


def encode(model, texts):
    return AutoTokenizer.from_pretrained(model)(texts, padding=True, return_tensors="pt")


def their_logits(folder, texts):
    model, loading = AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    return model(**encode(folder, texts)).logits.detach()


def predict(folder, texts, **options):
    return answers("predict", model=folder, data="-", input_format="text", stdin="\n".join(texts), **options)


def mean_states(model, texts):
    batch = encode(model, texts)
    mask = batch["attention_mask"].unsqueeze(2)
    means = (AutoModel.from_pretrained(model)(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
    return torch.nn.functional.layer_norm(means, means.shape[1:]).detach().double().numpy()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_tsv(tmp_path_factory.mktemp("rows") / "rows.tsv", ROWS)


@pytest.fixture(scope="module")
def options(tiny_bert, review_files):
    return {"model": tiny_bert, "steps": 6, "batch_size": 8, "lr": 1e-3, "save_every": 3, **review_files}


@pytest.fixture(scope="module")
def default(options, tmp_path_factory):
    return Trained("classify", tmp_path_factory.mktemp("default"), **options)


def test_the_start_is_a_logistic_regression_on_the_mean_states(tiny_bert, tmp_path):
    labels = [
        next(f"word {GOOD.index(w) % 2}" for w in text.split() if w in GOOD) if label == "good" else label
        for text, label in ROWS
    ]
    rows = write_tsv(tmp_path / "rows.tsv", zip(TEXTS, labels, strict=True))
    start = Trained("classify", tmp_path / "out", model=tiny_bert, train=rows, valid=rows, **FROZEN)
    assert start.summary["best_step"] == 0
    ours = np.array([list(line["scores"].values()) for line in predict(start.folder, TEXTS)])
    states = mean_states(tiny_bert, TEXTS)
    states = (states - states.mean(0)) / np.sqrt(states.var(0).sum())
    peers = [
        sklearn.linear_model.LogisticRegression(C=c, tol=1e-8, max_iter=1000)
        for c in (0.1, 0.4, 1.6, 6.4, 25, 100, 400, 1600)
    ]
    assert min(np.abs(peer.fit(states, labels).predict_proba(states) - ours).max() for peer in peers) < 0.02


def test_a_default_model_gives_the_same_probabilities_in_transformers(default, tmp_path):
    ours = predict(default.folder, TEXTS)
    expected = their_logits(default.folder, TEXTS).softmax(1)
    torch.testing.assert_close(
        torch.tensor([list(line["scores"].values()) for line in ours]), expected, atol=1e-5, rtol=0
    )
    for form in ("hf", "tf"):
        assert "left out" not in run("convert", model=default.folder, output=tmp_path / form, format=form).stderr
        assert predict(tmp_path / form, TEXTS) == ours
    assert (tmp_path / "hf/model.safetensors").read_bytes() == default.weights


def test_the_start_is_the_same_on_three_workers_and_a_resume_goes_on_from_it(default, options, tmp_path):
    assert default.series("step", "eval") == [0, 6]
    assert_same_training(Trained("classify", tmp_path / "three", workers=3, **options), default)
    resumed = resumed_from(default, 3, "classify", tmp_path / "resumed", **options)
    assert (resumed.weights, resumed.series("step", "eval")) == (default.weights, [0, 6])
    assert "linear start" not in resumed.notes


def test_the_start_is_kept_if_nothing_beats_it(tiny_bert, data, tmp_path):
    ruined = Trained("classify", tmp_path, model=tiny_bert, train=data, valid=data, steps=3, lr=1, best_metric="loss")
    [saved] = answers("evaluate", model=tmp_path, data=data)
    assert ruined.summary["best_step"] == 0
    assert saved["loss"] == pytest.approx(ruined.series("loss", "eval")[0], rel=1e-5)


def test_a_sentence_transformer_is_read_where_it_pools(tiny_bert, data, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    (folder / "modules.json").write_text(json.dumps([{"type": "models.Pooling", "path": "1_Pooling"}]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    trained = Trained("classify", tmp_path / "out", model=folder, train=data, steps=1)
    assert 'head = "cls"' in (trained.folder / "run.toml").read_text()
    assert "linear start" in trained.notes


@pytest.mark.parametrize("head", ["mean", "pooler"])
def test_prices_are_learned_as_well_as_small_numbers(head, tiny_bert, tmp_path):
    values = {}
    for name in ("price", "price_small"):
        data = CASES / f"large-regression-target/{name}.csv"
        trained = Trained("classify", tmp_path / name, model=tiny_bert, train=data, head=head, steps=30, lr=2e-3)
        values[name] = np.array([line["value"] for line in answers("predict", model=trained.folder, data=data)])
    assert values["price"] == pytest.approx(values["price_small"] * 1e4, rel=1e-2)
    texts, truth = zip(*(line.split(",") for line in data.read_text().splitlines()[1:]), strict=True)
    assert np.corrcoef(values["price"], np.array(truth, float))[0, 1] > 0.8
    assert their_logits(tmp_path / "price", list(texts))[:, 0].numpy() == pytest.approx(values["price"], rel=1e-4)
    again = Trained(
        "classify", tmp_path / "again", model=tmp_path / "price", train=data.with_name("price.csv"), **FROZEN
    )
    assert [line["value"] for line in predict(again.folder, texts)] == pytest.approx(values["price"], rel=1e-4)


@pytest.mark.parametrize(("given", "weights"), [("balanced", [35 / 2 / 32, 35 / 2 / 3]), ("a,b=c=3", [1, 3])])
def test_class_weights_give_pytorchs_loss_and_gradient(given, weights, tiny_bert, tmp_path):
    classes = torch.tensor([0] * 32 + [1] * 3)
    rows = write_jsonl(
        tmp_path / "rows.jsonl", [{"text": t, "label": ["a", "a,b=c"][c]} for t, c in zip(TEXTS, classes, strict=False)]
    )
    files = {"train": rows, "single_label": True, "head": "pooler", "dropout": 0, "batch_size": 35, **FROZEN}
    start = Trained("classify", tmp_path / "start", model=tiny_bert, **files)
    assert "warning: the labels are skewed" in start.notes
    assert "--class-weights" in start.notes
    ours = Trained(
        "classify", tmp_path / "out", model=start.folder, class_weights=given, workers=2, grad_accum_steps=2, **files
    )
    peer = AutoModelForSequenceClassification.from_pretrained(start.folder)
    logits = peer(**encode(tiny_bert, TEXTS[:35])).logits
    loss = torch.nn.functional.cross_entropy(logits, classes, weight=torch.tensor(weights).float())
    loss.backward()
    assert ours.series("loss") == pytest.approx([loss.item()], rel=1e-4)
    assert ours.series("grad_norm") == pytest.approx(
        [torch.nn.utils.clip_grad_norm_(peer.parameters(), 1).item()], rel=1e-3
    )
    assert "skewed" not in ours.notes


@pytest.mark.parametrize(
    ("given", "cause"), [("god=2", "not among the labels"), ("good", "LABEL=WEIGHT"), ("good=-1", "above 0")]
)
def test_bad_class_weights_are_refused(given, cause, tiny_bert, data):
    assert cause in refused("train", "classify", model=tiny_bert, train=data, class_weights=given, dry_run=True)


@pytest.mark.parametrize("seed", [42, 1, 2])
def test_a_held_out_fifth_takes_a_fifth_of_each_class(seed, tiny_bert):
    data = CASES / "valid-fraction-unstratified/t.csv"
    summary = json.loads(
        run("train", "classify", model=tiny_bert, train=data, valid_fraction=0.2, seed=seed, dry_run=True).stdout
    )
    assert summary == {"examples": 24, "labels": {"common": 19, "rare": 5}}


def test_a_class_keeps_its_last_example_for_training(tiny_bert, tmp_path):
    rows = [(text, f"lone {i}" if i < 10 else label) for i, (text, label) in enumerate(ROWS)]
    data = write_tsv(tmp_path / "rows.tsv", rows)
    summary = json.loads(run("train", "classify", model=tiny_bert, train=data, valid_fraction=0.5, dry_run=True).stdout)
    assert Counter(summary["labels"].values())[1] == 10


@pytest.mark.parametrize("head", ["mean", "pooler"])
def test_going_on_with_other_labels_keeps_rows_by_name(head, tiny_bert, tmp_path):
    def train(name, model, labels, **options):
        rows = [(text, labels[i % len(labels)]) for i, text in enumerate(TEXTS)]
        weights = Trained(
            "classify", tmp_path / name, model=model, train=write_tsv(tmp_path / f"{name}.tsv", rows), **options
        ).weights
        tensors = safetensors.torch.load(weights)
        return dict(
            zip(labels, torch.cat([tensors["classifier.weight"], tensors["classifier.bias"][:, None]], 1), strict=True)
        )

    before = train("first", tiny_bert, ["b", "c", "d"], head=head, steps=2)
    after = train("second", tmp_path / "first", ["a", "b", "d"], **FROZEN)
    assert all(torch.equal(after[label], before[label]) for label in "bd")
    # The new row is fitted, so its label gets its share of the probability.
    shares = [line["scores"]["a"] for line in predict(tmp_path / "second", TEXTS)]
    assert np.mean(shares) == pytest.approx(1 / 3, abs=0.02)


def test_windows_read_all_of_a_document(tiny_bert, tmp_path):
    rows = [(" ".join(PLAIN[i % 3 :] * 2 + [GOOD, BAD][i % 2]), ["good", "bad"][i % 2]) for i in range(24)]
    data = write_tsv(tmp_path / "long.tsv", rows)
    options = {"model": tiny_bert, "train": data, "valid": data, "max_length": 16, "steps": 3, "batch_size": 8}
    cut = Trained("classify", tmp_path / "cut", **options)
    assert "--long-texts windows" in cut.notes
    assert cut.summary["accuracy"] <= 0.5
    whole = Trained("classify", tmp_path / "whole", long_texts="windows", **options)
    assert whole.summary["accuracy"] == 1
    assert_same_training(Trained("classify", tmp_path / "two", long_texts="windows", workers=2, **options), whole)

    # 26 words make two windows of 14, and the folder remembers to read both.
    words = (PLAIN[:11] * 2 + GOOD)[:26]
    expected = their_logits(whole.folder, [" ".join(words[:14]), " ".join(words[12:])]).mean(0).softmax(0)
    [line] = predict(whole.folder, [" ".join(words)])
    assert list(line["scores"].values()) == pytest.approx(expected.tolist(), abs=1e-5)


@pytest.mark.parametrize("command", ["embed", "tokenize", "predict"])
def test_text_that_the_vocabulary_lacks_gets_a_warning_that_names_a_model(command, default):
    notes = run(command, model=default.folder, data=CASES / "chinese-no-warning/zh.txt").stderr
    assert "warning:" in notes
    assert "google-bert/bert-base-chinese" in notes
    assert "warning:" not in run(command, model=default.folder, data="-", stdin="the film was fine\n").stderr
