"""Records one small state dict in both of PyTorch's forms, in torch/."""

from collections import OrderedDict
from pathlib import Path

import torch

whole = torch.arange(12, dtype=torch.float32).reshape(3, 4)
tensors = OrderedDict(
    whole=whole,
    transposed=whole.T,
    part=whole[1:, 1:3],
    parameter=torch.nn.Parameter(torch.ones(2, dtype=torch.float16)),
    scalar=torch.tensor(7),
    empty=torch.zeros(0, 3),
)
tensors._metadata = {"": {"version": 1}}
folder = Path(__file__).parent / "torch"
torch.save(tensors, folder / "zip.bin")
torch.save(tensors, folder / "older.bin", _use_new_zipfile_serialization=False)
torch.save(tensors, folder / "protocol4.bin", _use_new_zipfile_serialization=False, pickle_protocol=4)
