"""Times masked-language-model training on wikitext2 beside tuned Transformers, in turn, in tokens a second."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from pretrain_loss import BATCH, LENGTH, TargetsOnly, masked, packed
from runner import CORES, Run, data_file, median_and_range, processor, train, write_model
from transformers_peer import Batch, Peer

WARM_UP_STEPS = 5


def peer_rate(network: Any, batches: list[Batch], ours: Run) -> float:
    peer = Peer(network, ours.options, len(batches))
    for batch in batches[:WARM_UP_STEPS]:
        peer.update([batch])
    started = time.perf_counter()
    for batch in batches[WARM_UP_STEPS:]:
        peer.update([batch])
    return (len(batches) - WARM_UP_STEPS) * BATCH * LENGTH / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    data = data_file("wikitext2/test.txt")
    options = {"train": data, "batch_size": BATCH, "max_length": LENGTH, "log_every": WARM_UP_STEPS}
    options |= {"steps": arguments.steps, "threads": arguments.threads}
    rates: dict[str, list[float]] = {"Lockstep": [], "tuned Transformers": [], "the same, on targets only": []}
    ours, theirs, theirs_on_targets = rates.values()
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder) / "model", arguments.layers, arguments.width)
        tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        batches = masked(packed(data, tokenizer)[: arguments.steps * BATCH], tokenizer)
        network = transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.from_pretrained(model))
        for _ in range(arguments.rounds):
            run = train("mlm", Path(folder) / "run", model=model, from_scratch=True, **options)
            ours.append(run.rate())
            theirs.append(peer_rate(network, batches, run))
            theirs_on_targets.append(peer_rate(TargetsOnly(network), batches, run))

    print(f"{processor()}; Transformers {transformers.__version__}, PyTorch {torch.__version__}")
    print(f"mlm, {arguments.layers} x {arguments.width}, {run.options['precision']}, tokens a second:")
    for name, values in rates.items():
        ratio = statistics.median(ours) / statistics.median(values)
        print(f"  {name:27}{median_and_range(values)}" + ("" if values is ours else f"; Lockstep is {ratio:.2f} x"))


if __name__ == "__main__":
    main()
