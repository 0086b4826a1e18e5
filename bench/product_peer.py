"""The rate of a large matrix product in PyTorch: about the most that this machine can do."""

import timeit
from collections.abc import Callable
from typing import Any

import torch
from peer_process import serve_rounds

SIZE = 1920  # Rows a power of two apart would share cache sets.
REPEATS = 10


def least_seconds(factors: tuple[torch.Tensor, torch.Tensor]) -> float:
    return min(timeit.repeat(lambda: torch.nn.functional.linear(*factors), number=1, repeat=REPEATS))


def prepare(options: dict[str, Any]) -> Callable[[], int]:
    torch.set_num_threads(options["threads"])
    left, right = torch.randn(2, SIZE, SIZE, dtype=torch.bfloat16 if options["precision"] == "bf16" else torch.float32)
    # Which is quicker depends on the processor: PyTorch's usual route, or oneDNN in its own layout.
    left, right = min([(left, right), (left.to_mkldnn(), right.to_mkldnn())], key=least_seconds)

    def run_round() -> int:
        for _ in range(REPEATS):
            torch.nn.functional.linear(left, right)
        return REPEATS * 2 * SIZE * SIZE * SIZE

    return run_round


if __name__ == "__main__":
    serve_rounds(prepare)
