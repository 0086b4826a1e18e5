"""The families that bert4keras has: on several workers, and through `convert`."""

import json
import shutil

import pytest
import safetensors.torch
import torch
from family_peers import make_peer, opened_by_transformers
from harness import ROOT, Trained, answers, assert_same_training, refused, reviews, run, write_tsv
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

RECORDED = ROOT / "tests/data/bert4keras/models"
FAMILIES = ["bert", "albert", "electra", "roformer", "nezha", "roformer_v2"]
ROWS = reviews(12)
TEXTS = [text for text, _ in ROWS]


def scores(**options):
    return torch.tensor([list(line["scores"].values()) for line in answers("predict", **options)])


@pytest.mark.parametrize("family", ["bert", "albert", "electra", "roformer"])
def test_a_masked_model_goes_to_tensorflow_and_back_unchanged(family, tmp_path):
    peer = make_peer(family, AutoModelForMaskedLM, tmp_path / "start")
    assert "warning" not in run("convert", model=tmp_path / "start", output=tmp_path / "tf", format="tf").stderr
    run("convert", model=tmp_path / "tf", output=tmp_path / "back", format="hf")
    start, back = (safetensors.torch.load_file(tmp_path / name / "model.safetensors") for name in ["start", "back"])
    assert start.keys() == back.keys()
    assert [name for name in start if not start[name].equal(back[name])] == []

    text = "the [MASK] was fine"
    batch = AutoTokenizer.from_pretrained(tmp_path / "back")(text, return_tensors="pt")
    expected = peer(**batch).logits[0, 2]
    assert opened_by_transformers(AutoModelForMaskedLM, tmp_path / "back")(**batch).logits[0, 2].equal(expected)
    [[ours]] = [line["masks"] for line in answers("predict", model=tmp_path / "tf", data="-", stdin=text)]
    assert [each["score"] for each in ours] == pytest.approx(expected.softmax(0).topk(5).values.tolist(), abs=1e-5)


def recorded(family):
    return {"model": RECORDED / family, "family": "roformer" if family == "roformer" else None}


@pytest.mark.parametrize("family", FAMILIES)
def test_three_workers_match_one(family, review_files, tmp_path):
    options = recorded(family) | review_files | {"batch_size": 8, "steps": 8, "lr": 1e-3}
    one = Trained("classify", tmp_path / "one", **options)
    assert_same_training(Trained("classify", tmp_path / "three", workers=3, recompute=True, **options), one)
    [again] = answers("evaluate", model=one.folder, data=review_files["valid"])
    assert again["loss"] == pytest.approx(one.summary["loss"], rel=1e-5)


@pytest.mark.parametrize(
    ("family", "task", "train", "new"),
    [
        ("albert", "tag", "tag/valid.conll", "classify/new.txt"),
        ("electra", "mlm", "mlm/corpus.txt", "mlm/new.txt"),
        ("roformer", "lm", "lm/corpus.txt", "lm/new.txt"),
        ("nezha", "seq2seq", "seq2seq/valid.tsv", "lm/new.txt"),
    ],
)
def test_other_tasks_learn_and_predict_in_bf16(family, task, train, new, tmp_path):
    options = {"train": ROOT / "examples" / train, "steps": 12, "lr": 1e-2, "max_length": 48, "precision": "bf16"}
    trained = Trained(task, tmp_path / "out", **recorded(family), **options)
    assert trained.series("loss")[-1] < trained.series("loss")[0]
    new = ROOT / "examples" / new
    assert len(answers("predict", model=trained.folder, data=new)) == len(new.read_text().splitlines())


def test_transformers_computes_a_head_on_the_first_token_of_an_electra(review_files, tmp_path):
    folder = Trained(
        "classify", tmp_path / "out", head="cls", steps=3, lr=1e-2, **recorded("electra"), **review_files
    ).folder
    batch = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    expected = opened_by_transformers(AutoModelForSequenceClassification, folder)(**batch).logits.softmax(1).detach()
    ours = scores(model=folder, data=write_tsv(tmp_path / "rows.tsv", ROWS))
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


def test_roformer_v2_predicts_alike_from_each_of_its_files(tmp_path):
    folder, text = RECORDED / "roformer_v2", {"data": "-", "stdin": "the [MASK] reads a book"}
    assert "warning" not in run("convert", model=folder, output=tmp_path / "hf").stderr
    expected = answers("predict", model=folder, **text)
    assert expected[0]["masks"]
    assert answers("predict", model=tmp_path / "hf", **text) == expected
    assert answers("predict", model=folder, keras_weights=folder / "keras.weights", **text) == expected


def test_a_model_remembers_its_hierarchical_positions(tmp_path):
    data = write_tsv(tmp_path / "long.tsv", [(" ".join([text] * 20), label) for text, label in ROWS])
    options = recorded("bert") | {"train": data, "valid": data, "max_length": 200, "steps": 2, "lr": 1e-2}
    assert "--hierarchical-positions" in refused("train", "classify", output=tmp_path / "out", **options)
    trained = Trained("classify", tmp_path / "out", hierarchical_positions=True, **options)
    assert answers("evaluate", model=trained.folder, data=data)[0]["loss"] == pytest.approx(trained.summary["loss"])
    assert len(answers("embed", model=trained.folder, data=data, pooling="none")[0]["embedding"]) == 200


def test_a_family_that_is_open_or_contradicted_is_refused(tmp_path):
    text = {"data": "-", "stdin": "hello"}
    assert "--family roformer or --family nezha" in refused("embed", model=RECORDED / "roformer", **text)
    assert "position_embeddings" in refused("embed", model=RECORDED / "bert", family="nezha", **text)
    assert "says that the model is albert" in refused("embed", model=RECORDED / "albert", family="bert", **text)
    assert "tensor electra/embeddings/word_embeddings" in refused(
        "embed", model=RECORDED / "bert", family="electra", **text
    )

    folder = shutil.copytree(RECORDED / "albert", tmp_path / "albert")
    (folder / "vocab.txt").rename(folder / "spiece.model")
    assert "spiece.model" in refused("embed", model=folder, **text)
    config = json.loads((folder / "bert_config.json").read_text())
    (folder / "bert_config.json").write_text(json.dumps(config | {"num_hidden_groups": 2}))
    assert "several groups" in refused("embed", model=folder, **text)
