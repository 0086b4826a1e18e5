"""The PyTorch Geometric side of graph_accuracy.py, which runs it in that library's own environment.

It trains the model of a Lockstep run on ids alone, with that run's files and options, and prints the test micro-F1 of
the step with the best validation micro-F1.
"""

import argparse
import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import tomllib
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, dropout
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_undirected


class Model(torch.nn.Module):
    def __init__(self, nodes: int, training_labels: torch.Tensor, options: dict[str, Any]) -> None:
        super().__init__()
        width, hidden = options["embedding_dim"], options["hidden"]
        self.table = torch.nn.Parameter(torch.empty(nodes, width).uniform_(-0.1, 0.1))
        self.first = SAGEConv(width, hidden)
        self.second = SAGEConv(hidden, hidden)
        self.classifier = torch.nn.Linear(hidden, training_labels.shape[1])
        self.classifier.bias.data = ((training_labels.sum(0) + 1) / (len(training_labels) + 2)).logit()

    def forward(self, batch: Data) -> torch.Tensor:
        rows = self.table.index_select(0, batch.n_id) * dropout(torch.ones(len(batch.n_id), 1), 0.5, self.training)
        x = self.second(self.first(rows, batch.edge_index).relu(), batch.edge_index)
        return self.classifier(x[: batch.batch_size])


@torch.no_grad()
def micro_f1(model: Model, loader: NeighborLoader) -> float:
    model.eval()
    pairs = [(model(batch) >= 0, batch.y[: batch.batch_size] > 0) for batch in loader]
    predicted, truth = (torch.cat(side) for side in zip(*pairs, strict=True))
    model.train()
    return float(2 * (predicted & truth).sum() / (predicted.sum() + truth.sum()))


def read_pairs(path: str | Path) -> torch.Tensor:
    return torch.from_numpy(np.loadtxt(path, dtype=np.int64, delimiter=",")).t()


def make_loaders(files: list[Any], options: dict[str, Any]) -> list[NeighborLoader]:
    edges = to_undirected(read_pairs(options["edges"]))
    parts = [read_pairs(path) for path in files]
    nodes, labels = torch.cat(parts, 1)
    truth = torch.zeros(int(edges.max()) + 1, int(labels.max()))
    truth[nodes, labels - 1] = 1
    graph = Data(edge_index=edges, y=truth, num_nodes=len(truth))
    samples = [int(count) for count in options["samples"].split(",")]
    return [
        NeighborLoader(graph, samples, part[0].unique(), batch_size=options["batch_size"], shuffle=True)
        for part in parts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the output folder of a Lockstep run")
    parser.add_argument("test", type=Path)
    arguments = parser.parse_args()
    options = tomllib.loads((arguments.run / "run.toml").read_text())
    options = {name.replace("-", "_"): value for name, value in options.items()}
    torch.manual_seed(options["seed"])
    training, validation, test = make_loaders([options["train"][0], options["valid"], arguments.test], options)

    model = Model(training.data.num_nodes, training.data.y[training.input_data.node], options)
    dense = [parameter for parameter in model.parameters() if parameter is not model.table]
    groups = [
        {"params": [p for p in dense if p.dim() == dims], "weight_decay": decay}
        for dims, decay in ((1, 0), (2, options["weight_decay"]))
    ]
    optimizer = torch.optim.AdamW(groups)
    sums = torch.zeros(len(model.table), 1)
    steps = math.ceil(options["epochs"] * len(training))
    warmup = math.ceil(options["warmup"] * steps)
    best = (-1.0, 0.0)
    batches = itertools.chain.from_iterable(itertools.repeat(training))
    for step, batch in enumerate(itertools.islice(batches, steps)):
        factor = min(step / warmup, (steps - step) / (steps - warmup))
        for group in optimizer.param_groups:
            group["lr"] = options["lr"] * factor
        model.zero_grad()
        binary_cross_entropy_with_logits(model(batch), batch.y[: batch.batch_size]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), options["clip_norm"])
        optimizer.step()
        sums += model.table.grad.square().mean(1, keepdim=True)
        model.table.data -= options["table_lr"] * factor * model.table.grad / (sums.sqrt() + 1e-10)
        if (step + 1) % options["eval_every"] == 0 and (score := micro_f1(model, validation)) > best[0]:
            best = (score, micro_f1(model, test))
    print(best[1])


if __name__ == "__main__":
    main()
