"""Every family that Transformers has, beside it: states, gradients, losses, and what it makes of a saved model."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from family_peers import VARIANTS, inputs_of, make_peer, opened_by_transformers, tokenizer
from harness import ROOT, Trained, answers, assert_same_bytes, refused, reviews, run, write_tsv
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoModelForTokenClassification

# The last two reach beyond every window, and beyond the furthest bucket of distances.
ROWS = [
    *reviews(10),
    *((" ".join(text for text, _ in reviews(count, seed=count)), label) for count, label in [(5, "bad"), (13, "good")]),
]
TEXTS = [text for text, _ in ROWS]
LABELS = torch.arange(len(ROWS)) % 2
UNLIKE = ["roberta", "distilbert", "mpnet", "modernbert", "deberta-v3", "deberta-v2"]
CONSTANT = {"lr_schedule": "constant", "clip_norm": 0, "dropout": 0, "batch_size": len(ROWS)}


@pytest.fixture(scope="module")
def rows(tmp_path_factory: pytest.TempPathFactory) -> Path:
    assert 140 < inputs_of(TEXTS)["input_ids"].shape[1] < 178
    return write_tsv(tmp_path_factory.mktemp("rows") / "rows.tsv", ROWS)


def make_classifier(variant: str, folder: Path) -> Any:
    return make_peer(variant, AutoModelForSequenceClassification, folder, id2label={0: "bad", 1: "good"})


def assert_same_scores(peer: Any, folder: Path, rows: Path) -> None:
    ours = torch.tensor([list(line["scores"].values()) for line in answers("predict", model=folder, data=rows)])
    torch.testing.assert_close(ours, peer(**inputs_of(TEXTS)).logits.softmax(1).detach(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_states_gradients_and_ten_losses_are_transformers(variant: str, rows: Path, tmp_path: Path) -> None:
    start = tmp_path / "start"
    peer, batch = make_classifier(variant, start), inputs_of(TEXTS)
    states = peer.base_model(**batch).last_hidden_state.detach()
    for line, expected, mask in zip(
        answers("embed", model=start, data=rows, pooling="none"), states, batch["attention_mask"], strict=True
    ):
        torch.testing.assert_close(torch.tensor(line["embedding"]), expected[mask == 1], atol=1e-4, rtol=0)

    # One plain step at this rate moves each weight by 1024 times its gradient, which dwarfs the weight's own rounding.
    options = CONSTANT | {"model": start, "train": rows}
    stepped = Trained("classify", tmp_path / "one", optimizer="sgd", lr=1024, weight_decay=0, steps=1, **options)
    after = opened_by_transformers(AutoModelForSequenceClassification, stepped.folder)
    peer(**batch, labels=LABELS).loss.backward()
    for (name, before), moved in zip(peer.named_parameters(), after.parameters(), strict=True):
        gradient = before.grad if before.requires_grad else torch.zeros_like(before)
        assert ((before - moved) / 1024 - gradient).abs().max() < 1e-4 * gradient.abs().max() + 1e-6, name

    groups = [{"params": [each], "weight_decay": 0.1 if each.dim() > 1 else 0} for each in peer.parameters()]
    optimizer = torch.optim.AdamW(groups, lr=3e-4, eps=1e-6)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        loss = peer(**batch, labels=LABELS).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    trained = Trained("classify", tmp_path / "ten", lr=3e-4, adam_epsilon=1e-6, weight_decay=0.1, steps=10, **options)
    assert trained.series("loss") == pytest.approx(losses, abs=1e-4)
    assert losses[-1] < losses[0] - 0.05


@pytest.mark.parametrize(
    ("variant", "task", "precision"),
    [
        ("roberta", "classify", "fp32"),
        ("distilbert", "classify", "int16"),
        ("mpnet", "mlm", "fp32"),
        ("modernbert", "mlm", "int16"),
        ("modernbert with biases", "classify", "bf16"),
        ("deberta-v3", "classify", "bf16"),
        ("deberta-v3", "classify", "int16"),
        ("deberta-v2", "mlm", "fp32"),
        ("roformer_v2", "mlm", "fp32"),
    ],
)
def test_two_layouts_give_the_same_bytes(variant: str, task: str, precision: str, rows: Path, tmp_path: Path) -> None:
    start = ROOT / "tests/data/bert4keras/models" / variant
    if variant in VARIANTS:
        make_classifier(variant, start := tmp_path / "start")
    options = {"model": start, "train": rows if task == "classify" else ROOT / "examples/mlm/corpus.txt"}
    options |= {"steps": 3, "lr": 1e-2, "warmup": 0, "dropout": 0.1, "batch_size": 9, "precision": precision}
    other = Trained(task, tmp_path / "other", workers=2, threads=2, micro_batch_size=2, recompute=True, **options)
    assert_same_bytes(other, Trained(task, tmp_path / "one", **options))


@pytest.mark.parametrize(
    ("variant", "head"), [*((each, "mean") for each in UNLIKE), ("roberta", "cls"), ("modernbert", "cls")]
)
def test_transformers_computes_a_head_of_ours(variant: str, head: str, rows: Path, tmp_path: Path) -> None:
    make_peer(variant, AutoModelForMaskedLM, tmp_path / "start")
    trained = Trained("classify", tmp_path / "out", model=tmp_path / "start", train=rows, head=head, steps=2, lr=1e-3)
    assert_same_scores(opened_by_transformers(AutoModelForSequenceClassification, trained.folder), trained.folder, rows)
    assert "warning" not in run("convert", model=trained.folder, output=tmp_path / "again").stderr
    assert (tmp_path / "again/model.safetensors").read_bytes() == trained.weights


@pytest.mark.parametrize("variant", [*UNLIKE, "camembert"])
def test_a_masked_model_predicts_as_in_transformers_and_goes_back(variant: str, tmp_path: Path) -> None:
    peer = make_peer(variant, AutoModelForMaskedLM, tmp_path / "start")
    text = "the [MASK] was [PAD] [UNK] fine"  # Some families give their padding token no position.
    expected = peer(**inputs_of([text])).logits[0, 2]
    [[ours]] = [line["masks"] for line in answers("predict", model=tmp_path / "start", data="-", stdin=text)]
    assert [each["score"] for each in ours] == pytest.approx(expected.softmax(0).topk(5).values.tolist(), abs=1e-5)
    assert "warning" not in run("convert", model=tmp_path / "start", output=tmp_path / "back").stderr
    back = opened_by_transformers(AutoModelForMaskedLM, tmp_path / "back")
    torch.testing.assert_close(back(**inputs_of([text])).logits[0, 2], expected)


@pytest.mark.parametrize("variant", ["roberta", "modernbert"])
def test_transformers_computes_a_tagger_of_ours(variant: str, tmp_path: Path) -> None:
    make_peer(variant, AutoModelForMaskedLM, tmp_path / "start")
    tags = [["B-X" if word in {"film", "plot"} else "O" for word in text.split()] for text in TEXTS[:10]]
    words = [text.replace("é", "e").replace("cafe", "a").split() for text in TEXTS[:10]]
    data = tmp_path / "tags.conll"
    data.write_text(
        "\n".join(
            "".join(f"{word} {tag}\n" for word, tag in zip(*row, strict=True)) for row in zip(words, tags, strict=True)
        )
    )
    options = {"model": tmp_path / "start", "train": data, "valid": data, "head": "softmax", "num_layers": 2}
    trained = Trained("tag", tmp_path / "out", steps=3, lr=1e-3, **options)
    peer = opened_by_transformers(AutoModelForTokenClassification, trained.folder)
    batch = inputs_of([" ".join(row) for row in words])
    labels = torch.full_like(batch["input_ids"], -100)
    for labels_of_row, row in zip(labels, tags, strict=True):
        labels_of_row[1 : len(row) + 1] = torch.tensor([peer.config.label2id[tag] for tag in row])
    assert trained.summary["loss"] == pytest.approx(peer(**batch, labels=labels).loss.item(), abs=1e-4)


@pytest.mark.parametrize("variant", ["roberta", "distilbert"])
def test_a_family_with_no_second_segment_reads_pairs(variant: str, tmp_path: Path) -> None:
    peer = make_classifier(variant, tmp_path)
    [line] = answers("predict", model=tmp_path, data="-", stdin=json.dumps({"text": TEXTS[0], "text_pair": TEXTS[1]}))
    ids = tokenizer()(TEXTS[0], TEXTS[1], return_tensors="pt")["input_ids"]
    assert list(line["scores"].values()) == pytest.approx(peer(ids).logits.softmax(1)[0].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"model_type": "deberta"}, "modernbert, deberta-v2"),
        ({"model_type": "roberta", "position_embedding_type": "relative_key"}, "relative_key"),
        ({"model_type": "roberta", "pad_token_id": 600}, "max_position_embeddings"),
        ({"model_type": "distilbert", "activation": "mish"}, 'activation is "mish"; expected one of: gelu'),
        ({"model_type": "distilbert", "num_attention_heads": 4}, "num_attention_heads"),
        ({"model_type": "mpnet", "relative_attention_num_buckets": 64}, "relative_attention_num_buckets"),
        ({"model_type": "modernbert", "rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "yarn"),
        ({"model_type": "modernbert", "rope_scaling": {"factor": 2}}, "rope_scaling"),
        ({"model_type": "modernbert", "layer_types": ["full_attention"]}, "layer_types"),
        ({"model_type": "deberta-v2", "pos_att_type": "c2p|p2p"}, "p2p"),
        ({"model_type": "deberta-v2", "embedding_size": 64}, "embedding_size"),
        ({"model_type": "deberta-v2", "conv_kernel_size": 3, "conv_groups": 2}, "conv_groups"),
        ({"model_type": "roformer", "use_bias": False}, "use_bias"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_setting_that_the_encoder_lacks_is_refused_by_name(
    config: dict[str, Any], named: str, tmp_path: Path
) -> None:
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert named in refused("embed", model=tmp_path, data="-", stdin="hello")


def test_the_guide_shows_a_family_as_it_is() -> None:
    source = (ROOT / "src/models/families/mpnet.cpp").read_text()
    assert source in (ROOT / "CONTRIBUTING.md").read_text()
    assert source.count("\n") < 80


def test_what_a_family_cannot_do_is_refused(tmp_path: Path) -> None:
    make_peer("deberta-v2", AutoModelForMaskedLM, start := tmp_path / "start")
    corpus = ROOT / "examples/lm/corpus.txt"
    assert "conv_kernel_size" in refused("train", "lm", model=start, train=corpus, output=tmp_path / "out")
    assert "no form of deberta-v2" in refused("convert", model=start, format="tf", output=tmp_path / "out")
    text = {"model": ROOT / "tests/data/bert4keras/models/roformer", "data": "-", "stdin": "hello"}
    assert "does not have that model_type" in refused("embed", family="modernbert", **text)
    assert "no biases" in refused("embed", family="roformer_v2", **text)
    assert "xlm-roberta" in refused("embed", family="xlmr", **text)
