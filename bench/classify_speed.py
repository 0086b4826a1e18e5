"""Times training on sst2's sentences beside tuned Transformers, in turn, in real (unpadded) tokens a second."""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers
from runner import CORES, Run, data_file, median_and_range, processor, train, write_model
from transformers_peer import Batch, Peer, batches_by_length, read_examples

WARM_UP_STEPS = 10


def peer_rate(model: Path, batches: list[Batch], ours: Run) -> float:
    config = transformers.AutoConfig.from_pretrained(model)
    peer = Peer(transformers.AutoModelForSequenceClassification.from_config(config), ours.options, len(batches))
    for batch in batches[:WARM_UP_STEPS]:
        peer.update([batch])
    started = time.perf_counter()
    for batch in batches[WARM_UP_STEPS:]:
        peer.update([batch])
    seconds = time.perf_counter() - started
    return sum(int(batch["attention_mask"].sum()) for batch in batches[WARM_UP_STEPS:]) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--steps", type=int, default=70)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    torch.set_num_threads(CORES)

    data = data_file("sst2/sentences.tsv")
    options = {"steps": arguments.steps, "log_every": WARM_UP_STEPS, "precision": arguments.precision}
    ours: list[float] = []
    theirs: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder) / "model", arguments.layers, arguments.width)
        batches = batches_by_length(read_examples(data, ["text"], "label", str(model)), 32)
        for seed in range(arguments.rounds):
            run = train("classify", Path(folder) / "run", model=model, from_scratch=True, train=data, **options)
            ours.append(run.rate())
            theirs.append(peer_rate(model, random.Random(seed).sample(batches, arguments.steps), run))

    print(f"{processor()}; Transformers {transformers.__version__}, PyTorch {torch.__version__}")
    print(f"classify, {arguments.layers} x {arguments.width}, batch 32, {run.options['precision']}, tokens a second:")
    print(f"  Lockstep            {median_and_range(ours)}")
    print(f"  tuned Transformers  {median_and_range(theirs)}")
    print(f"  ratio of medians    {statistics.median(ours) / statistics.median(theirs):.2f}")


if __name__ == "__main__":
    main()
