"""Trains BERT models and graph neural networks, with the same result on any number of workers.

import lockstep

lockstep.train("classify", train="train.csv", output="model", workers=2)
lockstep.load("model").predict(["My parcel has not arrived"])
"""

from lockstep._errors import Error, InputError, Interrupted
from lockstep._model import Model, load
from lockstep._training import evaluate, train

__version__ = "0.1.0"
__all__ = ["Error", "InputError", "Interrupted", "Model", "evaluate", "load", "train"]
