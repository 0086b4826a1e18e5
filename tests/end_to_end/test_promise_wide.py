"""The promise under `--no-exact`, to rounding, at MiniLM's width.

There the kernels, thread splits and buckets are those of a real run:

- Width 384 reaches our AVX-512 GEMM, which needs 96 columns, and a strip of 48 for each thread.
- Feed-forward width 1,536 needs its second pass over the depth, which is 1,024 at most.
- With over 1,024 tokens a batch, a weight gradient takes two passes on one worker and one on several. The row kernels
  divide among threads. Without AVX-512 a matmul goes to MKL, or to oneDNN in a micro-batch of under 256 rows.
- 3.5 million parameters in layers fill several buckets of 2^20, which are sent during the backward pass.
- 1,300 tokens make two slices of the vocabulary loss, and several blocks of the embedding table's update.
"""

import json
import random

import pytest
from harness import Trained, assert_same_training, assert_same_weights, resumed_from, run, weights_at, write_tsv

WORDS = [f"w{index}" for index in range(1295)]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    config = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": 384,
        "num_hidden_layers": 2,
        "num_attention_heads": 12,
        "intermediate_size": 1536,
        "max_position_embeddings": 128,
    }
    (folder / "config.json").write_text(json.dumps(config))
    generator = random.Random(0)
    texts = [" ".join(generator.choices(WORDS, k=generator.randint(40, 100))) for _ in range(64)]
    (folder / "corpus.txt").write_text("\n\n".join(texts))
    write_tsv(folder / "train.tsv", [(text, "abc"[index % 3]) for index, text in enumerate(texts)])
    common = {"model": folder, "from_scratch": True, "steps": 3, "batch_size": 16, "lr": 1e-4, "warmup": 0}
    common["no_exact"] = True
    return {
        "classify": common | {"train": folder / "train.tsv"},
        "mlm": common | {"train": folder / "corpus.txt", "max_length": 70},
    }


@pytest.fixture(scope="module")
def alone(options, tmp_path_factory):
    every_step = {"save_every": 1, "keep_checkpoints": 3}
    return {task: Trained(task, tmp_path_factory.mktemp(task), **options[task], **every_step) for task in options}


@pytest.mark.parametrize(
    ("task", "division"),
    [
        ("classify", {"workers": 3}),
        ("classify", {"workers": 2, "threads": 2, "grad_accum_steps": 4}),
        ("mlm", {"workers": 3, "threads": 2}),
    ],
    ids=str,
)
def test_any_division_of_the_batch_matches_one_worker(task, division, alone, options, tmp_path):
    assert alone[task].series("tokens")[0] > 1024
    assert_same_training(Trained(task, tmp_path, **options[task], **division), alone[task])


def test_the_avx2_kernels_match_too(alone, options, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert_same_training(
        Trained("classify", tmp_path, workers=2, grad_accum_steps=2, **options["classify"]), alone["classify"]
    )


def test_workers_match_in_bf16(options, tmp_path):
    if "bf16 is native" not in run("doctor", device="cpu").stdout:
        pytest.skip("this processor has no bf16, so its bf16 matmuls are emulated")
    options = options["classify"] | {"precision": "bf16"}
    one = Trained("classify", tmp_path / "one", **options)
    several = Trained("classify", tmp_path / "several", workers=2, threads=2, **options)
    assert_same_training(several, one, loss=2e-3, norm=1e-2)


def test_a_run_resumes_on_more_workers(alone, options, tmp_path):
    one = alone["classify"]
    assert_same_training(resumed_from(one, 1, "classify", tmp_path / "two", workers=2, **options["classify"]), one)


def test_the_comparison_sees_one_row_that_missed_one_update(alone):
    one = alone["classify"]
    before, after = weights_at(one, 1), weights_at(one, 2)
    name = "bert.encoder.layer.0.intermediate.dense.weight"
    faulty = after | {name: after[name].copy()}
    faulty[name][:384] = before[name][:384]
    with pytest.raises(AssertionError, match=name):
        assert_same_weights(faulty, after, sum(one.series("lr")))
