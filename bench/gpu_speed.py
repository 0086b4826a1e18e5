"""Times BERT-base on one GPU beside tuned Transformers, in real (unpadded) tokens a second."""

import argparse
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from pretrain_loss import TargetsOnly, masked, packed
from runner import Run, data_file, train, write_model
from transformers_peer import Batch, Peer, batches_by_length, read_examples


def peer_rate(network: Any, batches: list[Batch], ours: Run) -> float:
    """Of a second pass over the batches, since the first has libraries plan for each new shape."""
    device = torch.device(ours.options["device"])
    peer = Peer(network.to(device), ours.options, 2 * len(batches))
    if device.type == "cuda":
        batches = [{name: values.pin_memory() for name, values in batch.items()} for batch in batches]
    for _ in range(2):
        started = time.perf_counter()
        for batch in batches:
            peer.update([batch])
        next(network.parameters()).sum().item()  # Waits for the device.
    seconds = time.perf_counter() - started
    return sum(int(batch.get("attention_mask", batch["input_ids"] >= 0).sum()) for batch in batches) / seconds


def show(name: str, rate: float, ours: Run) -> None:
    print(f"  {name:27}{rate:11,.0f}   Lockstep is {ours.rate() / rate:.2f} x", flush=True)


def run_ours(task: str, title: str, model: Path, steps: int, **options: object) -> Run:
    run = train(
        task, model.parent / "run", model=model, from_scratch=True, steps=steps, log_every=steps // 4, **options
    )
    print(f"{title}, {run.options['precision']}, tokens a second:\n  {'Lockstep':27}{run.rate():11,.0f}", flush=True)
    return run


def time_classify(model: Path, arguments: argparse.Namespace) -> None:
    data = data_file("sst2/sentences.tsv")
    steps = arguments.steps or 160
    ours = run_ours("classify", "classify, batch 32", model, steps, train=data, batch_size=32, device=arguments.device)
    batches = random.Random(0).sample(batches_by_length(read_examples(data, ["text"], "label", str(model)), 32), steps)
    config = transformers.AutoConfig.from_pretrained(model)
    network = transformers.AutoModelForSequenceClassification.from_config(config)
    show("tuned Transformers", peer_rate(network, batches, ours), ours)


def time_mlm(model: Path, arguments: argparse.Namespace) -> None:
    size, length, steps = arguments.mlm_batch, arguments.mlm_length, arguments.steps or 32
    data = data_file("wikitext2/test.txt")
    corpus = model.parent / "corpus.txt"
    corpus.write_bytes(data.read_bytes() * 5)  # So that no batch is an epoch's short last one.
    options = {"train": corpus, "batch_size": size, "max_length": length, "device": arguments.device}
    ours = run_ours("mlm", f"mlm, {size} x {length}", model, steps, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    batches = masked(packed(data, tokenizer, length)[: min(steps, 8) * size], tokenizer, size)
    network = transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.from_pretrained(model))
    show("tuned Transformers", peer_rate(network, batches, ours), ours)
    show("the same, on targets only", peer_rate(TargetsOnly(network), batches, ours), ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["classify", "mlm"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--mlm-batch", type=int, default=64)
    parser.add_argument("--mlm-length", type=int, default=512)
    arguments = parser.parse_args()

    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "the CPU"
    versions = f"Transformers {transformers.__version__}, PyTorch {torch.__version__}"
    print(f"{arguments.layers} x {arguments.width} on {name}; {versions}")
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder) / "model", arguments.layers, arguments.width)
        (time_classify if arguments.task == "classify" else time_mlm)(model, arguments)


if __name__ == "__main__":
    main()
