"""The peers' side of the benchmarks of prediction and tokenizing. A round starts from texts, as ours does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from peer_process import serve_rounds

BATCH = 32
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
Scorer = Callable[[dict[str, Any]], Any]


def transformers_scorer(request: dict[str, Any]) -> Scorer:
    dtype = torch.bfloat16 if request["precision"] == "bf16" else torch.float32
    network = transformers.AutoModelForSequenceClassification.from_pretrained(request["model"], dtype=dtype).eval()
    network = torch.compile(network, dynamic=True, options={"freezing": True}) if request["compiled"] else network
    return lambda batch: network(**batch).logits.float().softmax(1)


def onnx_scorer(request: dict[str, Any]) -> Scorer:
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        request["model"], attn_implementation="eager"
    ).eval()
    path = str(Path(request["model"]) / "model.onnx")
    example = {name: torch.ones(2, 8, dtype=torch.long) for name in INPUTS}
    example["attention_mask"][0, -1] = 0
    axes = {name: {0: "batch", 1: "length"} for name in INPUTS}
    torch.onnx.export(network, (), path, kwargs=example, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
    fused = optimize_model(path, "bert", network.config.num_attention_heads, network.config.hidden_size)
    fused.save_model_to_file(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    session = onnxruntime.InferenceSession(path, options)

    def score(batch: dict[str, Any]) -> Any:
        logits = session.run(None, {name: batch[name].numpy() for name in INPUTS})[0]
        return torch.from_numpy(logits).softmax(1)

    return score


def prepare(request: dict[str, Any]) -> Callable[[], int]:
    texts = Path(request["texts"]).read_text().splitlines()
    tokenizer = transformers.AutoTokenizer.from_pretrained(request["model"]).backend_tokenizer
    if request["engine"] == "tokenizers":
        return lambda: sum(map(len, tokenizer.encode_batch_fast(texts)))

    torch.set_num_threads(request["threads"])
    score = (onnx_scorer if request["engine"] == "onnx" else transformers_scorer)(request)

    def run_round() -> int:
        rows = sorted((encoding.ids for encoding in tokenizer.encode_batch_fast(texts)), key=len)
        for first in range(0, len(rows), BATCH):
            part = rows[first : first + BATCH]
            ids = torch.tensor([row + [0] * (len(part[-1]) - len(row)) for row in part])
            with torch.no_grad():
                score(dict(zip(INPUTS, [ids, ids.ne(0).long(), torch.zeros_like(ids)], strict=True)))
        return sum(map(len, rows))

    return run_round


if __name__ == "__main__":
    serve_rounds(prepare)
