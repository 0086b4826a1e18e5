# DGL, for bench/graph_speed.py.
channels: [conda-forge]
dependencies:
  - dgl=2.3
  - pytorch=*=cpu*
  - torchdata<0.10
  - numpy<2
  - pandas
  - pyyaml
  - pydantic
