"""Test scores: accuracy on cora, and micro-F1 on blogcatalog beside PyTorch Geometric.

Make PyTorch Geometric's environment from bench/environment-pyg.yml.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from runner import data_file, lockstep, train


def split_blogcatalog(folder: Path) -> dict[str, Path]:
    """60% of the nodes to train on, 20% to validate on and 20% to test on, the same for every seed."""
    rows = data_file("blogcatalog/group-edges.csv").read_text().split()
    nodes = sorted({row.split(",")[0] for row in rows})
    random.Random(0).shuffle(nodes)
    fifths = ["train", "train", "train", "valid", "test"]
    part_of = {node: fifths[index % 5] for index, node in enumerate(nodes)}
    files = {part: folder / f"{part}.csv" for part in fifths}
    for part, path in files.items():
        path.write_text("".join(row + "\n" for row in rows if part_of[row.split(",")[0]] == part))
    return files


def report(title: str, scores: list[float]) -> None:
    print(f"{title:44}{statistics.mean(scores):.3f}  ({', '.join(f'{score:.3f}' for score in scores)})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyg-python", required=True, help="the Python of PyTorch Geometric's environment")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:

        def scores(files: dict[str, Path], test: Path, metric: str, **options: object) -> list[float]:
            found = []
            for seed in arguments.seeds:
                output = Path(folder) / str(seed)
                train("node", output, seed=seed, threads=arguments.threads, **files, **options)
                found.append(json.loads(lockstep("evaluate", model=output, data=test, threads=1))[metric])
            return found

        cora = {name: data_file(f"cora/{name}.tsv") for name in ("edges", "features", "train", "valid")}
        report("cora, accuracy", scores(cora, data_file("cora/test.tsv"), "accuracy"))

        blogs = split_blogcatalog(Path(folder)) | {"edges": data_file("blogcatalog/edges.csv")}
        test = blogs.pop("test")
        report("blogcatalog, micro-F1", scores(blogs, test, "f1", multi_label=True, samples="25,10"))
        peer = [arguments.pyg_python, str(Path(__file__).with_name("graph_pyg.py"))]
        theirs = [float(subprocess.check_output([*peer, f"{folder}/{seed}", str(test)])) for seed in arguments.seeds]
        report("blogcatalog, micro-F1, PyTorch Geometric", theirs)


if __name__ == "__main__":
    main()
