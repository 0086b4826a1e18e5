"""The peers' side of the benchmarks of prediction and tokenizing. A round starts from texts, as ours does."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from peer_process import serve_rounds

BATCH = 32
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
Batch = dict[str, Any]
Scorer = Callable[[Batch], Any]


def transformers_scorer(request: dict[str, Any], _: list[Batch]) -> Scorer:
    dtype = torch.bfloat16 if request["precision"] == "bf16" else torch.float32
    network = transformers.AutoModelForSequenceClassification.from_pretrained(request["model"], dtype=dtype).eval()
    network = torch.compile(network, dynamic=True, options={"freezing": True}) if request["compiled"] else network
    return lambda batch: network(**batch).logits.float().softmax(1)


def export_onnx(request: dict[str, Any]) -> str:
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        request["model"], attn_implementation="eager"
    ).eval()
    path = str(Path(request["model"]).parent / f"{request['engine']}.onnx")
    example = {name: torch.ones(2, 8, dtype=torch.long) for name in INPUTS}
    example["attention_mask"][0, -1] = 0
    axes = {name: {0: "batch", 1: "length"} for name in INPUTS}
    torch.onnx.export(network, (), path, kwargs=example, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
    return path


def onnx_scorer(request: dict[str, Any], _: list[Batch]) -> Scorer:
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    path, config = export_onnx(request), transformers.AutoConfig.from_pretrained(request["model"])
    optimize_model(path, "bert", config.num_attention_heads, config.hidden_size).save_model_to_file(path)
    if request["quantized"]:
        # Shape inference does not see through the fused operators.
        quantize_dynamic(path, path, per_channel=True, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    session = onnxruntime.InferenceSession(path, options)

    def score(batch: dict[str, Any]) -> Any:
        logits = session.run(None, {name: batch[name].numpy() for name in INPUTS})[0]
        return torch.from_numpy(logits).softmax(1)

    return score


def openvino_scorer(request: dict[str, Any], batches: list[Batch]) -> Scorer:
    """Weights and activations in int8, calibrated on some of the batches."""
    import nncf
    import openvino

    samples = [{name: values.numpy() for name, values in batch.items()} for batch in batches[:: len(batches) // 4]]
    network = openvino.Core().read_model(export_onnx(request))
    network = nncf.quantize(network, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    settings = {"INFERENCE_NUM_THREADS": request["threads"], "PERFORMANCE_HINT": "LATENCY"}
    call = openvino.compile_model(network, "CPU", settings).create_infer_request()
    return lambda batch: torch.from_numpy(call.infer({name: batch[name].numpy() for name in INPUTS})[0]).softmax(1)


SCORERS = {"transformers": transformers_scorer, "onnx": onnx_scorer, "openvino": openvino_scorer}


def prepare(request: dict[str, Any]) -> Callable[[], int]:
    texts = Path(request["texts"]).read_text().splitlines()
    tokenizer = transformers.AutoTokenizer.from_pretrained(request["model"]).backend_tokenizer
    if request["engine"] == "tokenizers":
        return lambda: sum(map(len, tokenizer.encode_batch_fast(texts)))

    def make_batches() -> Iterator[Batch]:
        rows = sorted((encoding.ids for encoding in tokenizer.encode_batch_fast(texts)), key=len)
        for first in range(0, len(rows), BATCH):
            part = rows[first : first + BATCH]
            ids = torch.tensor([row + [0] * (len(part[-1]) - len(row)) for row in part])
            yield dict(zip(INPUTS, [ids, ids.ne(0).long(), torch.zeros_like(ids)], strict=True))

    # PyTorch's idle threads would spin beside another engine's.
    torch.set_num_threads(request["threads"] if request["engine"] == "transformers" else 1)
    score = SCORERS[request["engine"]](request, list(make_batches()))

    def run_round() -> int:
        tokens = 0
        for batch in make_batches():
            with torch.no_grad():
                score(batch)
            tokens += int(batch["attention_mask"].sum())
        return tokens

    return run_round


if __name__ == "__main__":
    serve_rounds(prepare)
