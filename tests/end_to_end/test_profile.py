"""`--profile` accounts for a step's time, and changes nothing."""

import re

import pytest
from harness import Trained


@pytest.mark.parametrize("machine", [{"recompute": True}, {"workers": 2}], ids=str)
def test_the_profile_adds_up_to_the_logged_time(machine, tiny_bert, review_files, tmp_path):
    options = {"model": tiny_bert, "batch_size": 8, "steps": 10, "log_every": 10, **review_files, **machine}
    run = Trained("classify", tmp_path / "profiled", profile=True, **options)
    parts = {name: float(time) for time, name in re.findall(r"^ *([\d.]+) ms +[\d.]+%  (.+)$", run.notes, re.M)}
    assert {"attention, forward", "attention, backward", "optimizer", "waiting for data"} <= set(parts)
    assert (parts["waiting for other workers"] > 0) == ("workers" in machine)
    assert sum(parts.values()) * 10 / 1000 == pytest.approx(run.series("seconds")[-1], rel=0.5)
    assert run.weights == Trained("classify", tmp_path / "plain", **options).weights
