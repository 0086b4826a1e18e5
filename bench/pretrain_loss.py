"""Pretrains a masked language model from scratch on wikitext2, here and in Transformers, and compares the losses."""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from runner import CORES, data_file, train, write_model
from transformers_peer import Batch, Peer

LENGTH = 128
BATCH = 16


class TargetsOnly(torch.nn.Module):
    """BertForMaskedLM's loss, without the cost of projecting positions that are not targets."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, labels: Any) -> Any:
        chosen = labels != -100
        logits = self.model.cls(self.model.bert(input_ids).last_hidden_state[chosen])
        loss = torch.nn.functional.cross_entropy(logits.float(), labels[chosen])
        return transformers.modeling_outputs.MaskedLMOutput(loss=loss)


def packed(path: Path, tokenizer: Any, length: int = LENGTH) -> list[list[int]]:
    """Whole sequences from one stream of tokens, with a [SEP] between documents."""
    documents = [text for text in re.split(r"\n\s*\n", path.read_text()) if text.strip()]
    stream = [token for ids in tokenizer(documents)["input_ids"] for token in ids[1:]]
    size = length - 2
    starts = range(0, len(stream) - size, size)
    return [[tokenizer.cls_token_id, *stream[at : at + size], tokenizer.sep_token_id] for at in starts]


def masked(sequences: list[list[int]], tokenizer: Any, size: int = BATCH) -> list[Batch]:
    collate = transformers.DataCollatorForLanguageModeling(tokenizer)
    batches = [collate(sequences[at : at + size]) for at in range(0, len(sequences), size)]
    return [{"input_ids": batch["input_ids"], "labels": batch["labels"]} for batch in batches]


def peer_loss(model: Path, files: dict[str, Path], options: dict[str, Any]) -> float:
    transformers.set_seed(options["seed"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = TargetsOnly(transformers.AutoModelForMaskedLM.from_config(transformers.AutoConfig.from_pretrained(model)))
    peer = Peer(network, options, options["steps"])
    sequences = packed(files["train"], tokenizer)
    batches: list[Batch] = []
    while len(batches) < options["steps"]:
        batches += masked([sequences[i] for i in torch.randperm(len(sequences))], tokenizer)
    for batch in batches[: options["steps"]]:
        peer.update([batch])

    network.eval()
    validation = masked(packed(files["valid"], tokenizer), tokenizer)
    counts = [int((batch["labels"] != -100).sum()) for batch in validation]
    with torch.no_grad():
        losses = [float(peer.forward(batch).loss) for batch in validation]
    return sum(loss * count for loss, count in zip(losses, counts, strict=True)) / sum(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    files = {"train": data_file("wikitext2/test.txt"), "valid": data_file("wikitext2/valid.txt")}
    options = {"steps": arguments.steps, "eval_every": arguments.steps, "threads": arguments.threads} | files
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder) / "model", arguments.layers, arguments.width)
        output = Path(folder) / "run"
        run = train("mlm", output, model=model, from_scratch=True, batch_size=BATCH, max_length=LENGTH, **options)
        ours, theirs = run.summary["loss"], peer_loss(model, files, run.options)

    print(f"Transformers {transformers.__version__}; {run.options['precision']}, --lr {run.options['lr']:g}")
    print(f"mlm, {arguments.layers} x {arguments.width}, {arguments.steps} steps; validation loss:")
    print(f"  Lockstep      {ours:.3f}")
    print(f"  Transformers  {theirs:.3f}")
    print(f"  difference    {ours / theirs - 1:+.1%}")


if __name__ == "__main__":
    main()
