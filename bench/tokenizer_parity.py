"""Compares Lockstep's tokenizers with Hugging Face's `tokenizers`: ids and offsets, and speed on one thread."""

import argparse
import os
import resource
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
from runner import DATA, data_file, lockstep, processor
from tokenizer_peer import MODELS, added_tokens, differences, load_peer, random_texts, texts_in, write_inputs

WITHOUT_TEXT = {"blogcatalog", "cora", "lastfm", "polblogs", "tf_checkpoints"}
TIMED = {"English": "sst2/train.tsv", "Chinese": "sentiment_zh/sentiment.train.data"}
AT_ONCE = 100_000


def public_texts() -> list[str]:
    data_file("README.md")
    files = sorted(path for path in DATA.glob("*/**/*") if path.is_file() and not WITHOUT_TEXT & set(path.parts))
    return list(dict.fromkeys(text for path in files for text in texts_in(path)))


def compare(models: list[str], count: int) -> bool:
    public = public_texts()
    print("| tokenizer | public texts | random texts | that differ |\n| --- | --- | --- | --- |")
    agree = True
    for model in models:
        peer = load_peer(huggingface_hub.hf_hub_download(model, "tokenizer.json"))
        texts = public + random_texts(count, 0, added_tokens(peer))
        found = [
            line for at in range(0, len(texts), AT_ONCE) for line in differences(model, peer, texts[at:][:AT_ONCE])
        ]
        print(f"| `{model}` | {len(public):,} | {count:,} | {len(found)} |", flush=True)
        print(*found[:5], sep="\n", end="\n" if found else "", file=sys.stderr)
        agree &= not found
    return agree


def seconds_of(action: Callable[[], object]) -> float:
    """On the processor, in this process and its children."""

    def so_far() -> float:
        usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = so_far()
    action()
    return so_far() - start


def speeds(model: str, texts: list[str], rounds: int) -> tuple[float, float]:
    """MB a second, ours and theirs. Ours counts reading and writing JSON too, but not the time to start."""
    file = Path(huggingface_hub.hf_hub_download(model, "tokenizer.json"))
    lockstep("tokenize", model=model, data=data_file("README.md"), input_format="text")  # Fills the cache.
    peer = load_peer(file)
    ours, starts, theirs = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        whole = write_inputs(Path(folder) / "whole.jsonl", texts)
        one = write_inputs(Path(folder) / "one.jsonl", texts[:1])
        options = {"model": file.parent, "output": os.devnull}
        for _ in range(rounds):
            ours.append(seconds_of(lambda: lockstep("tokenize", data=whole, **options)))
            starts.append(seconds_of(lambda: lockstep("tokenize", data=one, **options)))
            theirs.append(seconds_of(lambda: peer.encode_batch(texts)))
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    return megabytes / (statistics.median(ours) - statistics.median(starts)), megabytes / statistics.median(theirs)


def time_all(models: list[str], rounds: int) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print(f"{processor()}\n\n| tokenizer | text | Lockstep, MB/s | `tokenizers`, MB/s | ratio |")
    print("| --- | --- | --- | --- | --- |")
    for model in models:
        for language, name in TIMED.items():
            ours, theirs = speeds(model, texts_in(data_file(name)), rounds)
            print(f"| `{model}` | {language} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["ids", "speed"])
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--random-texts", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.what == "speed":
        time_all(arguments.models, arguments.rounds)
    elif not compare(arguments.models, arguments.random_texts):
        sys.exit(1)


if __name__ == "__main__":
    main()
