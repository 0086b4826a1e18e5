import json
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import MINILM, VOCABULARY, reviews, unavailable, write_tsv  # noqa: E402

# These tests hold runs to the CPU's exactness, and `--device auto` would take a GPU. test_gpu.py is the one for GPUs.
if os.environ.get("LOCKSTEP_TEST_GPU") != "1":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["LOCKSTEP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A BertForPreTraining that Transformers made. Its weights are large, so that every part shows in the output."""
    import torch
    import transformers

    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=36,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=50,
        max_position_embeddings=64,
        initializer_range=0.1,
    )
    model = transformers.BertForPreTraining(config)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter.add_(torch.randn_like(parameter) * 0.1)
    folder = tmp_path_factory.mktemp("tiny_bert")
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    return folder


@pytest.fixture(scope="session")
def minilm():
    """The hub's name for a real pretrained model, where the hub or the cache has it."""
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(MINILM, "config.json")
    except OSError as error:
        unavailable(f"can't get {MINILM}: {error}")
    return MINILM


@pytest.fixture(scope="session")
def review_files(tmp_path_factory):
    """Options for a run on 41 examples: at a batch size of 8, an epoch's last batch holds one."""
    folder = tmp_path_factory.mktemp("reviews")
    return {
        "train": write_tsv(folder / "train.tsv", reviews(41)),
        "valid": write_tsv(folder / "valid.tsv", reviews(11, seed=1)),
    }
