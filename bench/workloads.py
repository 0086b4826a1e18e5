"""The training workloads that are timed beside Transformers, and what each one's arithmetic comes to."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner import data_file, write_model

VOCABULARY = 30522
MASK_RATE = 0.15
AVX2_ONLY = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
# Every model reads BERT's tokens, of which 0 is padding, so that all rows time the same batches.
ROBERTA = {"model_type": "roberta", "vocab_size": 50265, "type_vocab_size": 1, "max_position_embeddings": 514}
MODERNBERT = {"model_type": "modernbert", "vocab_size": 50368, "intermediate_size": 1152}


@dataclass(frozen=True)
class Workload:
    title: str
    steps: int  # That are timed in a round.
    task: str = "classify"
    layers: int = 6
    width: int = 384
    batch: int = 32
    length: int | None = None  # Of every sequence; None for sst2's sentences.
    precision: str = "auto"
    config: dict[str, Any] = field(default_factory=dict)  # Where it differs from BERT's.

    def write_model(self, folder: Path) -> Path:
        name = "-".join(map(str, [f"{self.layers}x{self.width}", *self.config.values()]))
        model = write_model(folder / name, self.layers, self.width)
        if self.config:
            changes = {
                "config": self.config | {"pad_token_id": 0},
                "tokenizer_config": {"tokenizer_class": "BertTokenizer"},
            }
            for file, more in changes.items():
                path = model / f"{file}.json"
                path.write_text(json.dumps(json.loads(path.read_text()) | more))
        return model

    def write_data(self, folder: Path) -> Path:
        if self.length is None:
            return data_file("sst2/sentences.tsv")
        corpus = data_file("wikitext2/test.txt")
        if self.task == "mlm":
            return corpus
        # A word is at least one token, so both sides truncate every row to the length.
        words = corpus.read_text().replace('"', "").split()
        starts = range(0, len(words) - self.length, self.length)
        rows = [f"{' '.join(words[at : at + self.length])}\t{index % 2}\n" for index, at in enumerate(starts)]
        path = folder / f"rows-of-{self.length}.tsv"
        path.write_text("text\tlabel\n" + "".join(rows))
        return path

    def flops_a_token(self, length: float) -> float:
        """Of the products that the result needs, forward and backward, where sequences have that many tokens."""
        # The share of the last layer's rows that the head reads.
        read = MASK_RATE if self.task == "mlm" else 1 / length
        keys_and_values = 2 * self.width**2
        inner: int = self.config.get("intermediate_size", 4 * self.width)
        feed_forward = (3 if self.config.get("model_type") == "modernbert" else 2) * inner * self.width
        rest_of_layer = 2 * self.width**2 + feed_forward + 2 * length * self.width
        head = self.width**2 + (self.width * VOCABULARY if self.task == "mlm" else 0)
        return 6 * (self.layers * keys_and_values + (self.layers - 1 + read) * rest_of_layer + read * head)


WORKLOADS = {
    "small": Workload("classify, 6 × 384, SST-2, batch 32", steps=24),
    "base": Workload("classify, BERT-base, SST-2, batch 32", steps=6, layers=12, width=768),
    "roberta": Workload("classify, RoBERTa-base, SST-2, batch 32", steps=6, layers=12, width=768, config=ROBERTA),
    "modernbert": Workload(
        "classify, ModernBERT-base, SST-2, batch 32", steps=6, layers=22, width=768, config=MODERNBERT
    ),
    "vocabulary": Workload("the first with 250,000 words", steps=24, config={"vocab_size": 250_000}),
    "mlm": Workload("mlm, 6 × 384, WikiText-2, 16 × 128", steps=4, task="mlm", batch=16, length=128),
    "long": Workload("classify, 6 × 384, 8 × 512 tokens", steps=3, batch=8, length=512),
}
