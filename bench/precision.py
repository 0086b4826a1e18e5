"""What int16 costs training and int8 costs prediction, beside fp32, on public data."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from quality import write_rows
from quality_data import DATA_SETS
from runner import MINILM, data_file, lockstep, processor, train, write_model

BERT_BASE = "google-bert/bert-base-uncased"
SEEDS = (42, 1, 2)
EPOCHS = {"sst2": 1, "wnut17": 2}


def files_of(name: str, folder: Path, most_rows: int | None = None) -> dict[str, Path]:
    training, validation = DATA_SETS[name].rows(few=False)
    return {
        "train": write_rows(folder / "train.jsonl", training[:most_rows]),
        "valid": write_rows(folder / "valid.jsonl", validation),
    }


def int8_line(title: str, model: Path, data: Path, metric: str) -> str:
    plain, rounded = (
        json.loads(lockstep("evaluate", model=model, data=data, precision=name))[metric] for name in ("fp32", "int8")
    )
    return f"{title}, {metric} in evaluation: fp32 {plain:.4f}, int8 {rounded:.4f}"


def fine_tune(name: str, folder: Path) -> None:
    data, files = DATA_SETS[name], files_of(name, folder)
    for precision, seed in (*(("fp32", seed) for seed in SEEDS), ("int16", SEEDS[0])):
        run = train(
            data.task, folder / "run", model=MINILM, seed=seed, precision=precision, epochs=EPOCHS[name], **files
        )
        print(f"MiniLM on {name}, {precision}, seed {seed}: {data.metric} {run.summary[data.metric]:.4f}", flush=True)
    print(int8_line(f"MiniLM on {name}", folder / "run", files["valid"], data.metric), flush=True)


def pretrain(folder: Path) -> None:
    options = {"model": write_model(folder / "start", 4, 256), "from_scratch": True, "steps": 300, "log_every": 20}
    options |= {"train": data_file("wikitext2/test.txt"), "batch_size": 8, "max_length": 128, "lr": 1e-3}
    for precision in ("fp32", "int16"):
        loss = train("mlm", folder / "run", precision=precision, **options).logged[-1]["loss"]
        print(f"masked LM, 4 × 256, {precision}: the last 20 of 300 steps have loss {loss:.4f}", flush=True)


def classify_with_base(folder: Path) -> None:
    files = files_of("sst2", folder, most_rows=1600)
    train("classify", folder / "run", model=BERT_BASE, train=files["train"], epochs=1, head="pooler", batch_size=16)
    print(int8_line("BERT-base on sst2", folder / "run", files["valid"], "accuracy"), flush=True)


def embed(folder: Path) -> None:
    data = files_of("sst2", folder)["valid"]
    plain, rounded = (
        [
            json.loads(line)["embedding"]
            for line in lockstep("embed", model=MINILM, data=data, precision=name).splitlines()
        ]
        for name in ("fp32", "int8")
    )
    cosines = [sum(a * b for a, b in zip(*pair, strict=True)) for pair in zip(plain, rounded, strict=True)]
    print(
        f"MiniLM's embeddings, int8 against fp32: mean cosine {statistics.mean(cosines):.4f}, least {min(cosines):.4f}"
    )


def main() -> None:
    checks = {
        "embed": embed,
        "sst2": lambda folder: fine_tune("sst2", folder),
        "wnut17": lambda folder: fine_tune("wnut17", folder),
        "mlm": pretrain,
        "base": classify_with_base,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    arguments = parser.parse_args()
    print(processor())
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))


if __name__ == "__main__":
    main()
