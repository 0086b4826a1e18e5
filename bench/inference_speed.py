"""Times the `predict` and `tokenize` commands beside their peers, in turn, in real tokens a second."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from peer_process import PeerProcess
from runner import Run, data_file, lockstep, median_and_range, ratio_line, train
from transformers_peer import read_rows
from workloads import WORKLOADS


def write_texts(path: Path, count: int) -> Path:
    texts = [row["text"] for row in read_rows(data_file("sst2/sentences.tsv"))]
    path.write_text("".join(texts[index % len(texts)] + "\n" for index in range(count)))
    return path


def seconds_of(command: str, model: Path, texts: Path, options: dict[str, str]) -> float:
    started = time.perf_counter()
    lockstep(command, model=model, data=texts, input_format="text", output=texts.with_suffix(".jsonl"), **options)
    return time.perf_counter() - started


def compare(
    command: str, model: Path, count: int, requests: dict[str, dict[str, Any]], rounds: int, **options: str
) -> None:
    """No side counts its start: ours is the time of the same command on one line."""
    texts, one = write_texts(model.parent / "texts.txt", count), write_texts(model.parent / "one.txt", 1)
    lines = lockstep("tokenize", model=model, data=texts, input_format="text").splitlines()
    tokens = sum(len(json.loads(line)["ids"]) for line in lines)
    ours: list[float] = []
    theirs: dict[str, list[float]] = {name: [] for name in requests}
    with ExitStack() as stack:
        peers = {}
        for name, request in requests.items():
            parallel = {"TOKENIZERS_PARALLELISM": str(command != "tokenize").lower()}
            process = PeerProcess("inference_peer.py", request | {"model": model, "texts": texts}, parallel)
            peers[name] = stack.enter_context(process)
            process.round()
        for _ in range(rounds):
            whole, start = (seconds_of(command, model, data, options) for data in (texts, one))
            ours.append(tokens / (whole - start))
            for name, peer in peers.items():
                theirs[name].append(peer.round()["rate"])
    print(f"  {'Lockstep':28}{median_and_range(ours)}")
    for name, rates in theirs.items():
        print(ratio_line(name, rates, ours))


def train_classifier(folder: Path) -> Run:
    model = WORKLOADS["small"].write_model(folder)
    return train(
        "classify", folder / "run", model=model, from_scratch=True, train=data_file("sst2/sentences.tsv"), steps=1
    )


def compare_int8(folder: Path, rounds: int) -> None:
    threads = train_classifier(folder).options["threads"]
    print("predict, 6 × 384, SST-2; int8; tokens a second")
    requests = {"OpenVINO, int8": {"engine": "openvino", "threads": threads}}
    if "ONEDNN_MAX_CPU_ISA" not in os.environ:  # Nothing holds ONNX Runtime to AVX2.
        requests["ONNX Runtime, int8"] = {"engine": "onnx", "threads": threads, "quantized": True}
    compare("predict", folder / "run", 4096, requests, rounds, precision="int8")


def compare_prediction(folder: Path, rounds: int) -> None:
    run = train_classifier(folder)
    machine = {name: run.options[name] for name in ("precision", "threads")}
    print(f"predict, 6 × 384, SST-2; {machine['precision']}; tokens a second")
    requests = {
        "Transformers": machine | {"engine": "transformers", "compiled": False},
        "Transformers, compiled": machine | {"engine": "transformers", "compiled": True},
        "ONNX Runtime, fp32": machine | {"engine": "onnx", "quantized": False},
    }
    compare("predict", folder / "run", 2048, requests, rounds)


def compare_tokenizing(folder: Path, rounds: int) -> None:
    print("tokenize, SST-2, one thread; tokens a second")
    compare(
        "tokenize", WORKLOADS["small"].write_model(folder), 100_000, {"tokenizers": {"engine": "tokenizers"}}, rounds
    )
