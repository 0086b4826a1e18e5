"""Compares published models of each family with Transformers: hidden states, heads trained elsewhere, and a tagger."""

import argparse
import json
import tempfile
from pathlib import Path

import torch
import transformers
from runner import data_file, lockstep, train
from seqeval.metrics import f1_score
from tag_accuracy import TRAIN, VALID, read_conll

ENCODERS = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-mpnet-base-v2",
    "answerdotai/ModernBERT-base",
    "albert/albert-base-v2",
]
CLASSIFIERS = ["distilbert/distilbert-base-uncased-finetuned-sst-2-english", "cross-encoder/ms-marco-MiniLM-L6-v2"]


def sample_texts() -> list[str]:
    """The last is longer than ModernBERT's window, and than MPNet's furthest bucket."""
    words = data_file("wikitext2/test.txt").read_text().replace("<unk>", "").split()
    return [" ".join(words[start : start + count]) for start, count in [(10, 8), (100, 30), (200, 200)]]


def ask(command: str, rows: list[dict[str, str]], folder: Path, **options: object) -> list[dict[str, object]]:
    data = folder / "rows.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [json.loads(line) for line in lockstep(command, data=data, **options).splitlines()]


def compare_states(model: str, folder: Path) -> None:
    tokenizer, peer = transformers.AutoTokenizer.from_pretrained(model), transformers.AutoModel.from_pretrained(model)
    texts = sample_texts()
    expected = torch.cat([peer(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts])
    errors = []
    for precision in ("fp32", "int16", "bf16", "int8"):
        lines = ask(
            "embed", [{"text": text} for text in texts], folder, model=model, pooling="none", precision=precision
        )
        ours = torch.cat([torch.tensor(line["embedding"]) for line in lines])
        errors.append(f"{precision} {(ours - expected).norm() / expected.norm():.1e}")
    print(f"{model}: relative error of the states: {', '.join(errors)}")


def compare_classifier(model: str, folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    peer = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    rows = [{"text": "Who was the actor?", "text_pair": text} for text in sample_texts()]
    error = 0.0
    for row, line in zip(rows, ask("predict", rows, folder, model=model, precision="fp32"), strict=True):
        logits = peer(**tokenizer(row["text"], row["text_pair"], return_tensors="pt")).logits[0]
        scores = line.get("scores")
        ours = torch.tensor(list(scores.values()) if isinstance(scores, dict) else list(line.values()))
        error = max(error, float((ours - (logits.softmax(0) if len(logits) > 1 else logits)).abs().max()))
    print(f"{model}: largest error of an output: {error:.1e}")


def compare_tagger(model: str, steps: int, folder: Path) -> None:
    options = {"train": data_file(TRAIN), "valid": data_file(VALID), "steps": steps, "eval_every": steps}
    run = train("tag", folder / "tagger", model=model, head="softmax", **options)
    ours = json.loads(lockstep("evaluate", model=folder / "tagger", data=data_file(VALID), precision="fp32"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "tagger", add_prefix_space=True)
    peer = transformers.AutoModelForTokenClassification.from_pretrained(folder / "tagger")
    gold, found = [], []
    for rows in read_conll(data_file(VALID)):
        batch = tokenizer([word for word, _ in rows], is_split_into_words=True, return_tensors="pt")
        chosen = peer(**batch).logits[0].argmax(1).tolist()
        firsts = {word: piece for piece, word in reversed(list(enumerate(batch.word_ids())))}
        gold.append([tag for _, tag in rows])
        found.append(
            [peer.config.id2label[chosen[firsts[word]]] if word in firsts else "O" for word in range(len(rows))]
        )
    print(
        f"{model}, {steps} steps on WNUT-17 in {run.options['precision']}: F1 {run.summary['f1']:.4f}; "
        f"in fp32 {ours['f1']:.4f}, and loaded in Transformers {f1_score(gold, found):.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--classifiers", nargs="*", default=CLASSIFIERS)
    parser.add_argument("--taggers", nargs="*", default=ENCODERS[:1])
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for model in arguments.encoders:
            compare_states(model, Path(folder))
        for model in arguments.classifiers:
            compare_classifier(model, Path(folder))
        for model in arguments.taggers:
            compare_tagger(model, arguments.steps, Path(folder))


if __name__ == "__main__":
    main()
