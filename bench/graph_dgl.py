"""The DGL side of graph_speed.py, which runs it in DGL's own environment. Prints seed nodes a second, as JSON."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dgl
import dgl.graphbolt
import numpy as np
import torch

WIDTH = 64
BATCH = 512
FANOUTS = [10, 25]  # DGL lists the farthest hop first.
WARM_UP_STEPS = 10

Batches = Iterator[tuple[torch.Tensor, list[Any]]]


def fused_batches(graph: dgl.DGLGraph, seeds: torch.Tensor) -> Batches:
    sampler = dgl.dataloading.NeighborSampler(FANOUTS, fused=True)
    for part in seeds.split(BATCH):
        nodes, _, blocks = sampler.sample(graph, part)
        yield nodes, blocks


def graphbolt_batches(graph: dgl.DGLGraph, seeds: torch.Tensor) -> Batches:
    starts, neighbours, _ = graph.adj_tensors("csc")
    fused = dgl.graphbolt.fused_csc_sampling_graph(starts.int(), neighbours.int())
    items = dgl.graphbolt.ItemSampler(dgl.graphbolt.ItemSet(seeds.int(), names="seeds"), batch_size=BATCH)
    for batch in items.sample_neighbor(fused, FANOUTS):
        yield batch.input_nodes, batch.blocks


class Trainer:
    """Lockstep's model, less its dropout and clipping. The table's row-wise Adagrad is written out on the batch's
    distinct rows, which is quicker than dgl.optim.SparseAdagrad and than PyTorch's sparse gradients."""

    def __init__(self, nodes: int, classes: int) -> None:
        self.table = torch.empty(nodes, WIDTH).uniform_(-0.1, 0.1)
        self.sums = torch.zeros(nodes)
        self.layers = torch.nn.ModuleList([dgl.nn.SAGEConv(WIDTH, WIDTH, "mean") for _ in FANOUTS])
        self.classifier = torch.nn.Linear(WIDTH, classes)
        self.optimizer = torch.optim.AdamW([*self.layers.parameters(), *self.classifier.parameters()], lr=0.01)

    def update(self, nodes: torch.Tensor, blocks: list[Any], labels: torch.Tensor) -> None:
        nodes = nodes.long()
        rows = self.table.index_select(0, nodes).requires_grad_()
        logits = self.classifier(self.layers[1](blocks[1], self.layers[0](blocks[0], rows).relu()))
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        self.optimizer.step()
        with torch.no_grad():
            sums = self.sums[nodes] + torch.linalg.vector_norm(rows.grad, dim=1).square() / WIDTH
            self.sums[nodes] = sums
            self.table.index_copy_(0, nodes, rows.addcdiv_(rows.grad, (sums.sqrt() + 1e-10).unsqueeze(1), value=-0.1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    dgl.utils.set_num_threads(arguments.threads)

    arrays = {name: torch.from_numpy(array) for name, array in np.load(arguments.folder / "arrays.npz").items()}
    ends = arrays["edges"].long()
    graph = dgl.graph((torch.cat([ends[:, 0], ends[:, 1]]), torch.cat([ends[:, 1], ends[:, 0]]))).formats("csc")
    trainer = Trainer(graph.num_nodes(), int(arrays["labels"].max()) + 1)
    rates = {}
    seeds, labels = (arrays[name][: arguments.steps * BATCH] for name in ("seeds", "labels"))
    for name, batches in {"NeighborSampler": fused_batches, "GraphBolt": graphbolt_batches}.items():
        ends_of_steps = []
        for (nodes, blocks), wanted in zip(batches(graph, seeds), labels.split(BATCH), strict=True):
            trainer.update(nodes, blocks, wanted)
            ends_of_steps.append(time.perf_counter())
        seconds = ends_of_steps[-1] - ends_of_steps[WARM_UP_STEPS - 1]
        rates[f"DGL {dgl.__version__}, {name}"] = (len(seeds) - WARM_UP_STEPS * BATCH) / seconds
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
