"""Records PyTorch Geometric's logits and gradients on a small graph, as pyg_sage.json.

Run it in the environment of bench/environment-pyg.yml.
"""

import json
from pathlib import Path

import torch
import torch_geometric
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_undirected

NODES, FEATURES, TABLE, HIDDEN, CLASSES = 12, 5, 3, 6, 3
# Node 11 is isolated, and node 10 is more than two hops from every seed.
EDGES = [(0, 1), (0, 2), (0, 3), (1, 2), (2, 4), (3, 5), (4, 5), (5, 6), (6, 7), (7, 8), (8, 9), (9, 10), (1, 6)]
SEEDS = [4, 0, 11, 7, 0]
LABELS = [2, 0, 1, 1, 0]


def listed(tensor: torch.Tensor) -> dict[str, object]:
    return {"shape": list(tensor.shape), "values": [float(f"{value:.9g}") for value in tensor.flatten().tolist()]}


def main() -> None:
    torch.manual_seed(0)
    features = torch.randn(NODES, FEATURES) * (torch.rand(NODES, FEATURES) < 0.6)
    table = torch.randn(NODES, TABLE, requires_grad=True)
    layers = [SAGEConv(FEATURES + TABLE, HIDDEN), SAGEConv(HIDDEN, HIDDEN)]
    classifier = torch.nn.Linear(HIDDEN, CLASSES)

    edges = to_undirected(torch.tensor(EDGES).t())
    hidden = layers[0](torch.cat([features, table], 1), edges).relu()
    logits = classifier(layers[1](hidden, edges))[SEEDS]
    torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS), reduction="sum").backward()

    parameters = {"table": table, "classifier.weight": classifier.weight, "classifier.bias": classifier.bias}
    for index, layer in enumerate(layers):
        parameters[f"layers.{index}.own.weight"] = layer.lin_r.weight
        parameters[f"layers.{index}.own.bias"] = layer.lin_l.bias
        parameters[f"layers.{index}.neighbours.weight"] = layer.lin_l.weight
    record = {
        "made_by": f"PyTorch Geometric {torch_geometric.__version__}",
        "edges": EDGES,
        "seeds": SEEDS,
        "labels": LABELS,
        "features": listed(features),
        "logits": listed(logits),
        "parameters": {name: listed(value) for name, value in parameters.items()},
        "gradients": {name: listed(value.grad) for name, value in parameters.items()},
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    Path(__file__).with_name("pyg_sage.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
