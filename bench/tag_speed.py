"""Times a training step of each tagging head on the same batches of WNUT-17, against the softmax's."""

import argparse
import statistics
import tempfile
from pathlib import Path

from runner import data_file, median_and_range, processor, train, write_model

WARM_UP_STEPS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heads", nargs="+", choices=["crf", "global-pointer"], default=["crf"])
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()

    data = data_file("wnut17/wnut17train.conll")
    options = {"steps": arguments.steps, "log_every": WARM_UP_STEPS, "precision": arguments.precision}
    rates: dict[str, list[float]] = {head: [] for head in ["softmax", *arguments.heads]}
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder) / "model", arguments.layers, arguments.width)
        for _ in range(arguments.rounds):
            for head in rates:
                run = train(
                    "tag", Path(folder) / "run", model=model, from_scratch=True, train=data, head=head, **options
                )
                rates[head].append(run.rate())

    print(processor())
    print(
        f"tag, {arguments.layers} x {arguments.width}, batch {run.options['batch-size']}, {run.options['precision']}\n"
    )
    print("| head | tokens a second | a step, over the softmax's |\n| --- | --- | --- |")
    for head, own in rates.items():
        ratio = statistics.median(rates["softmax"]) / statistics.median(own)
        print(f"| {head} | {median_and_range(own)} | {ratio:.3f} |")


if __name__ == "__main__":
    main()
