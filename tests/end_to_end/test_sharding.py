"""Each worker updates, holds and saves a part of the optimizer's state."""

import numpy as np
import pytest
from harness import Trained, assert_same_training, checkpoint_tensors, resumed_from
from safetensors.numpy import load, load_file


@pytest.fixture(scope="module")
def options(tiny_bert, review_files):
    """The pooler's model is saved as it is trained, with no layer added."""
    return {
        "model": tiny_bert,
        "head": "pooler",
        "batch_size": 8,
        "steps": 30,
        "lr": 1e-3,
        "train": review_files["train"],
    }


def saved_parts(run, step):
    return [load_file(path) for path in sorted(run.folder.glob(f"checkpoints/step-{step}/parameters*"))]


def test_four_workers_each_hold_a_quarter_of_the_state(options, tmp_path):
    run = Trained("classify", tmp_path, workers=4, **options | {"steps": 2})
    held = [sum(values.size for key, values in part.items() if "_moment" in key) for part in saved_parts(run, 2)]
    assert sum(held) == 2 * sum(values.size for values in load(run.weights).values())
    assert [size / sum(held) for size in held] == pytest.approx([0.25] * 4, abs=0.05)


@pytest.mark.parametrize(("ema", "suffix"), [(None, ""), (0.9, "/average")])
def test_in_bf16_the_saved_model_has_every_workers_fp32_values(ema, suffix, options, tmp_path):
    options = options | {"precision": "bf16", "ema": ema, "save_every": 10, "keep_checkpoints": 3}
    run = Trained("classify", tmp_path / "unbroken", workers=2, **options)
    saved = checkpoint_tensors(run.folder / "checkpoints/step-30")
    for name, values in load(run.weights).items():
        assert np.array_equal(values.ravel(), saved[name + suffix]), name
    assert resumed_from(run, 10, "classify", tmp_path / "resumed", workers=2, **options).weights == run.weights


def test_compressed_gradients_stay_close(options, tmp_path):
    exact = Trained("classify", tmp_path / "exact", compress="bf16", **options)
    compressed = Trained("classify", tmp_path / "compressed", workers=3, compress="bf16", **options)
    assert compressed.series("grad_norm")[0] != pytest.approx(exact.series("grad_norm")[0], rel=1e-6)
    assert_same_training(compressed, exact, loss=2e-3, norm=1e-2)
