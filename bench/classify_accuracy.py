"""Fine-tunes MiniLM with `--head pooler`, and Transformers with the same options. Prints the best accuracies."""

import argparse
import random
import tempfile
from pathlib import Path

import torch
import transformers
from runner import CORES, MINILM, Run, data_file, processor, train
from transformers_peer import Peer, batches_by_length, read_examples

# The training file, the validation file, the text columns of each, and the label column.
DATA_SETS = {
    "sst2": ("sst2/sentences.tsv", "sst2/dev.tsv", ["text"], ["sentence"], "label"),
    "banking77": ("banking77/train.csv", "banking77/test.csv", ["text"], ["text"], "category"),
    "mrpc": ("mrpc/train.tsv", "mrpc/dev.tsv", ["#1 String", "#2 String"], ["#1 String", "#2 String"], "Quality"),
}


def peer_accuracy(name: str, ours: Run, seed: int) -> float:
    train_file, valid_file, train_texts, valid_texts, label = DATA_SETS[name]
    training = read_examples(data_file(train_file), train_texts, label, MINILM)
    validation = read_examples(data_file(valid_file), valid_texts, label, MINILM)
    torch.manual_seed(seed)
    classes = len({example.label for example in training})
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MINILM, num_labels=classes)
    peer = Peer(model, ours.options, ours.summary["steps"])

    size = ours.options["batch-size"]
    generator = random.Random(seed)
    best = 0.0
    for _ in range(int(ours.options["epochs"])):
        generator.shuffle(training)
        for first in range(0, len(training), size):
            # Random batches, as ours are. Splitting one by length saves padding, and leaves its gradient as it is.
            peer.update(batches_by_length(training[first : first + size], size // 2))
        best = max(best, peer.accuracy(validation))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[42, 1])
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    print(f"{processor()}; Transformers {transformers.__version__}; bf16\n")
    print("| data | seed | Lockstep | Transformers |\n| --- | --- | --- | --- |")
    for seed in arguments.seeds:
        for name in arguments.data_sets:
            files = {"train": data_file(DATA_SETS[name][0]), "valid": data_file(DATA_SETS[name][1])}
            with tempfile.TemporaryDirectory() as folder:
                ours = train(
                    "classify",
                    Path(folder),
                    head="pooler",
                    no_exact=True,
                    seed=seed,
                    precision="bf16",
                    threads=arguments.threads,
                    **files,
                )
            theirs = peer_accuracy(name, ours, seed)
            print(f"| {name} | {seed} | {ours.summary['accuracy']:.4f} | {theirs:.4f} |", flush=True)


if __name__ == "__main__":
    main()
