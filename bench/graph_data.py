"""Random graphs for the benchmarks, as the text files that a user would have."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CLASSES = 10


def write_pairs(path: Path, pairs: NDArray[np.int64]) -> None:
    with path.open("w") as file:
        for first in range(0, len(pairs), 1_000_000):
            part = pairs[first : first + 1_000_000]
            file.write("%d %d\n" * len(part) % tuple(part.ravel().tolist()))


def write_graph(folder: Path, nodes: int, edges: int, labelled: int) -> Path:
    """Writes edges.txt, train.txt and valid.txt, and the same as arrays.npz, unless the folder has them already.

    Every node has an edge, the other ends are uniformly random, and so are the labels.
    """
    if (folder / "arrays.npz").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    draw = np.random.default_rng(0)
    ends = draw.permutation(np.concatenate([np.arange(nodes), draw.integers(nodes, size=2 * edges - nodes)]))
    examples = np.stack([draw.choice(nodes, labelled, replace=False), draw.integers(CLASSES, size=labelled)], 1)
    training, validation = np.split(examples, [labelled - 1000])
    write_pairs(folder / "edges.txt", ends.reshape(-1, 2))
    write_pairs(folder / "train.txt", training)
    write_pairs(folder / "valid.txt", validation)
    np.savez(
        folder / "arrays.npz", edges=ends.reshape(-1, 2).astype(np.int32), seeds=training[:, 0], labels=training[:, 1]
    )
    return folder
