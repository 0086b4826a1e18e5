"""Times training beside Transformers, in turn, in real (unpadded) tokens a second."""

import dataclasses
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from peer_process import PeerProcess
from runner import Run, median_and_range, ratio_line, train
from workloads import Workload


def train_ours(workload: Workload, folder: Path, **options: Any) -> Run:
    """Takes as many steps again before those that are timed. Batches are random, as for any user."""
    options |= {"model": workload.write_model(folder), "from_scratch": True, "train": workload.write_data(folder)}
    options |= {"steps": 2 * workload.steps, "log_every": workload.steps, "precision": workload.precision}
    options |= {"max_length": workload.length} if workload.length else {}
    return train(workload.task, folder / "run", **{"batch_size": workload.batch} | options)


def peer_request(workload: Workload, ours: Run, variant: str) -> dict[str, Any]:
    request = {"task": workload.task, "batch": workload.batch, "steps": workload.steps, "variant": variant}
    return request | {"model": ours.options["model"], "data": ours.options["train"][0], "options": ours.options}


def compare_training(workload: Workload, folder: Path, rounds: int, compiled: bool = False) -> None:
    runs = [train_ours(workload, folder)]
    in_fp32: list[float] = []
    variants = ["tuned", *(["compiled"] if compiled else []), *(["targets only"] if workload.task == "mlm" else [])]
    # torch.compile crashes on code that it cached for another instruction set.
    environment = {"TORCHINDUCTOR_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
    with ExitStack() as stack:
        scripts = {name: ("training_peer.py", peer_request(workload, runs[0], name)) for name in variants}
        scripts["product"] = ("product_peer.py", runs[0].options)
        peers = {name: stack.enter_context(PeerProcess(*call, environment)) for name, call in scripts.items()}
        for peer in peers.values():
            peer.round()  # Compiles, and meets every shape.
        results: dict[str, list[dict[str, float]]] = {name: [] for name in peers}
        for _ in range(rounds):
            runs.append(train_ours(workload, folder))
            if runs[0].options["precision"] != "fp32":
                in_fp32.append(train_ours(dataclasses.replace(workload, precision="fp32"), folder).rate())
            for name, peer in peers.items():
                results[name].append(peer.round())

    ours = [run.rate() for run in runs[1:]]
    print(f"{workload.title}; {runs[0].options['precision']}; tokens a second")
    print(f"  {'Lockstep':28}{median_and_range(ours):36}peak {max(runs[-1].summary['peak_memory_mb']):,.0f} MB")
    for name in variants:
        line = ratio_line(f"Transformers, {name}", [result["rate"] for result in results[name]], ours)
        print(f"{line}; peak {results[name][-1]['peak_memory_mb']:,.0f} MB")
    if in_fp32:
        ratio = statistics.median(in_fp32) / statistics.median(result["rate"] for result in results["tuned"])
        print(f"  {'Lockstep in fp32':28}{median_and_range(in_fp32):36}which is {ratio:.2f} x tuned")
    last = runs[-1].logged[-1]
    flops = statistics.median(ours) * workload.flops_a_token(last["tokens"] / last["examples"])
    most = max(result["rate"] for result in results["product"])
    print(f"  necessary matmuls: {flops / 1e9:.0f} GFLOP/s, {flops / most:.0%} of a large GEMM's {most / 1e9:.0f}")
