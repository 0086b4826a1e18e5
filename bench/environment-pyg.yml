# PyTorch Geometric, for bench/graph_accuracy.py and tests/data/sage/record.py.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch=*=cpu*
  - pytorch_geometric=2.7
  - pyg-lib
