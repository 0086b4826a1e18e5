"""Matmuls in int16 and int8, beside fp32. `bench/precision.py` is the long form."""

import platform

import numpy as np
import pytest
from exact_runs import EXAMPLES
from harness import Trained, answers, refused, resumed_from
from workloads import AVX2_ONLY

HELD_TO_AVX2 = ["env", *(f"{name}={value}" for name, value in AVX2_ONLY.items())]
TEXTS = EXAMPLES / "classify/valid.csv"
SHORT = {"train": EXAMPLES / "classify/train.csv", "steps": 4, "save_every": 2, "keep_checkpoints": 2, "head": "pooler"}


@pytest.fixture(scope="module")
def classifier(tiny_bert, tmp_path_factory):
    return Trained("classify", tmp_path_factory.mktemp("fp32"), model=tiny_bert, **SHORT)


def probabilities(lines):
    return np.array([list(line["scores"].values()) for line in lines])


def test_int16_follows_fp32s_losses_and_gradients_through_the_vocabulary_projection(tiny_bert, tmp_path):
    options = {"model": tiny_bert, "train": EXAMPLES / "mlm/corpus.txt", "steps": 10, "max_length": 48, "lr": 1e-3}
    plain, rounded = (Trained("mlm", tmp_path / name, precision=name, **options) for name in ("fp32", "int16"))
    assert rounded.weights != plain.weights
    for name in ("loss", "grad_norm"):
        assert rounded.series(name) == pytest.approx(plain.series(name), rel=1e-3)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has AVX2")
def test_auto_trains_in_int16_on_avx2_and_answers_in_it_only_for_such_a_model(tiny_bert, classifier, tmp_path):
    auto = {"through": HELD_TO_AVX2, "precision": None}
    trained = Trained("classify", tmp_path / "auto", model=tiny_bert, **SHORT, **auto)
    assert "cpu with AVX2, int16" in trained.notes
    for model, precision in ((trained.folder, "int16"), (classifier.folder, "fp32")):
        given = {"model": model, "data": TEXTS}
        assert answers("predict", **given, **auto) == answers("predict", **given, **auto | {"precision": precision})
    resumed = resumed_from(classifier, 2, "classify", tmp_path / "resumed", model=tiny_bert, **SHORT, **auto)
    assert "cpu with AVX2, fp32" in resumed.notes


@pytest.mark.parametrize(("precision", "tolerance"), [("int16", 1e-3), ("int8", 0.05)])
def test_integers_answer_nearly_as_fp32_and_alike_in_any_batch(classifier, precision, tolerance):
    given = {"model": classifier.folder, "data": TEXTS}
    rounded = answers("predict", precision=precision, **given)
    assert 0 < np.abs(probabilities(rounded) - probabilities(answers("predict", **given))).max() < tolerance
    assert answers("predict", precision=precision, batch_size=1, threads=2, **given) == rounded
    loss = answers("evaluate", precision=precision, **given)[0]["loss"]
    assert loss == pytest.approx(answers("evaluate", **given)[0]["loss"], rel=tolerance)


def test_int8_keeps_a_real_models_embeddings(minilm):
    plain, rounded = (
        np.array([line["embedding"] for line in answers("embed", model=minilm, data=TEXTS, precision=name)])
        for name in ("fp32", "int8")
    )
    assert 0.99 < (plain * rounded).sum(1).mean() < 1 - 1e-6


def test_integers_are_refused_where_they_have_no_use(classifier, tiny_bert, tmp_path):
    options = {"model": tiny_bert, "output": tmp_path / "run", **SHORT}
    assert "Train in int16" in refused("train", "classify", precision="int8", **options)
    assert "only a CPU" in refused("predict", model=classifier.folder, data=TEXTS, precision="int8", device="cuda")
    assert not (tmp_path / "run").exists()
