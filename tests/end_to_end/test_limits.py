"""Memory follows the job, and running out of it is explained."""

import json
import random
import shutil
import subprocess
import sys

import pytest
import tokenizers
from harness import PLAIN, VOCABULARY, Trained, answers, command, refused, reviews, write_jsonl, write_tsv

WITHIN_4_GB = ["bash", "-c", 'ulimit -v 4000000; exec "$@"', "bash"]

ADDED = [
    tokenizers.AddedToken("<left>", lstrip=True),
    tokenizers.AddedToken("<right>", rstrip=True),
    tokenizers.AddedToken("the film", single_word=True),
    tokenizers.AddedToken("xy"),
    tokenizers.AddedToken("<raw>", normalized=False, lstrip=True, rstrip=True),
]


def long_text(generator):
    """Several of the tokenizer's blocks, with runs that are longer than one."""
    short = [*PLAIN, *(token.content for token in ADDED), "[SEP]", "x", "y", ",", "中", "É", "\u0301", "\x01", "  "]
    parts = generator.choices(short + [" "] * 12, k=generator.choice([3, 3000, 5000]))
    for _ in range(generator.randint(0, 3)):
        run = generator.choice(["a", " ", "я", "\u200b", "e\u0301", "."]) * generator.randint(2000, 9000)
        parts.insert(generator.choice([0, generator.randint(0, len(parts))]), run + generator.choice(short))
    return "a " + "".join(parts) + " a"


@pytest.mark.parametrize(("max_length", "side"), [(None, "right"), (16, "right"), (2501, "right"), (2500, "left")])
def test_long_texts_get_the_tokens_and_offsets_of_hugging_face(max_length, side, tmp_path):
    theirs = tokenizers.BertWordPieceTokenizer({token: index for index, token in enumerate(VOCABULARY)})
    theirs.add_tokens(ADDED)
    theirs.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"truncation_side": side}))
    generator = random.Random(max_length or 0)
    pairs = [(long_text(generator), long_text(generator)) for _ in range(8)]
    data = write_jsonl(tmp_path / "pairs.jsonl", [{"text": text, "text_pair": second} for text, second in pairs])
    for pair, ours in zip(pairs, answers("tokenize", model=tmp_path, data=data, max_length=max_length), strict=True):
        # Cut as `longest_first` is defined: by the whole lengths, with the odd token for the longer text.
        whole = [theirs.encode(text, add_special_tokens=False) for text in pair]
        kept = [len(encoding) for encoding in whole]
        shorter = int(kept[0] > kept[1])
        while max_length and sum(kept) + 3 > max_length:
            kept[shorter if kept[shorter] >= kept[1 - shorter] else 1 - shorter] -= 1
        for encoding, count in zip(whole, kept, strict=True):
            encoding.truncate(count, direction=side)
        assert ours["ids"] == [2, *whole[0].ids, 3, *whole[1].ids, 3]
        assert list(map(tuple, ours["offsets"])) == [(0, 0), *whole[0].offsets, (0, 0), *whole[1].offsets, (0, 0)]


def peak_megabytes(*words, **options):
    script = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    return int(subprocess.check_output([sys.executable, "-c", script, *command(*words, **options)])) / 1024


@pytest.mark.parametrize("unit", [".", "a"], ids=["tokens", "one word"])
def test_a_long_line_costs_little_more_than_reading_it(unit, tiny_bert, tmp_path):
    def peak(text, model):
        data = write_jsonl(tmp_path / "line.jsonl", [text])
        return peak_megabytes("tokenize", model=model, data=data, max_length=16, text_column="text")

    line = unit * 10_000_000
    assert peak({"text": line}, tiny_bert) < peak({"text": "a", "other": line}, tiny_bert) + 30


@pytest.mark.parametrize("workers", [1, 2])
def test_a_small_run_fits_in_4_gb_of_address_space(workers, tiny_bert, review_files, tmp_path):
    trained = Trained(
        "classify", tmp_path, through=WITHIN_4_GB, model=tiny_bert, steps=2, workers=workers, **review_files
    )
    assert trained.summary["steps"] == 2


def with_config(model, folder, **changes):
    config = shutil.copytree(model, folder) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return folder


@pytest.mark.parametrize("workers", [1, 2])
def test_a_model_too_large_for_the_memory_is_named_with_the_size(workers, tiny_bert, review_files, tmp_path):
    model = with_config(tiny_bert, tmp_path / "huge", vocab_size=16_000_000, hidden_size=99)
    given = {"model": model, "from_scratch": True, "workers": workers, "output": tmp_path / "run", **review_files}
    message = refused("train", "classify", through=WITHIN_4_GB, **given)
    assert f"--model {model}" in message
    assert "out of memory for a tensor of 6.3 GB" in message
    assert "`ulimit` gives a process 4.1 GB" in message


def test_a_batch_too_large_for_the_memory_is_named(tiny_bert, tmp_path):
    model = with_config(tiny_bert, tmp_path / "wide", intermediate_size=50_000)
    train = write_tsv(tmp_path / "train.tsv", [(text + " a" * 60, label) for text, label in reviews(500)])
    given = {"model": model, "from_scratch": True, "train": train, "precision": "fp32", "output": tmp_path / "run"}
    message = refused("train", "classify", through=WITHIN_4_GB, batch_size=500, steps=1, **given)
    assert "--batch-size 500" in message
    assert "Lower --micro-batch-size" in message
