"""Tiny random models that Transformers makes, of every family that it has."""

from pathlib import Path
from typing import Any

import torch
import transformers
from harness import VOCABULARY

SIZES = {"hidden_size": 36, "num_hidden_layers": 3, "num_attention_heads": 3, "intermediate_size": 50}
DEBERTA_V3 = {
    "relative_attention": True,
    "position_biased_input": False,
    "pos_att_type": "p2c|c2p",
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "position_buckets": 16,
    "max_relative_positions": 40,
}
# Each is a model_type, and what its config has beyond the sizes.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": ("bert", {}),
    "albert": ("albert", {"embedding_size": 20}),
    "electra": ("electra", {"embedding_size": 20}),
    "roformer": ("roformer", {"embedding_size": 20}),
    "roberta": ("roberta", {"type_vocab_size": 1, "layer_norm_eps": 1e-5}),
    "xlm-roberta": ("xlm-roberta", {"hidden_act": "silu", "pad_token_id": 1}),
    "camembert": ("camembert", {"tie_word_embeddings": False}),
    "distilbert": ("distilbert", {"hidden_dim": 50}),
    "mpnet": ("mpnet", {}),
    "modernbert": ("modernbert", {"local_attention": 12, "global_attn_every_n_layers": 3, "decoder_bias": False}),
    "modernbert with biases": (
        "modernbert",
        {"local_attention": 40, "global_attn_every_n_layers": 2, "hidden_activation": "silu", "local_rope_theta": 50.0}
        | {"classifier_pooling": "mean"}
        | dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True),
    ),
    "deberta-v3": ("deberta-v2", DEBERTA_V3),
    "deberta-v2": ("deberta-v2", DEBERTA_V3 | {"conv_kernel_size": 3, "conv_act": "gelu", "share_att_key": False}),
    "deberta with a table": (
        "deberta-v2",
        {"relative_attention": True, "pos_att_type": ["c2p"], "max_relative_positions": 9, "type_vocab_size": 2},
    ),
}


def tokenizer() -> Any:
    return transformers.BertTokenizer({token: id for id, token in enumerate(VOCABULARY)})


def make_peer(variant: str, kind: Any, folder: Path, **more: Any) -> Any:
    """Saves it in `folder`. Its weights are large, so that every part shows in the output."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    family, own = VARIANTS[variant]
    common = {"vocab_size": len(VOCABULARY), "max_position_embeddings": 180, "initializer_range": 0.2}
    common |= {"pad_token_id": 0} | dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
    peer = kind.from_config(transformers.AutoConfig.for_model(family, **common | SIZES | own | more)).eval()
    with torch.no_grad():
        for parameter in peer.parameters():
            if parameter.dim() == 1:
                parameter.add_(torch.randn_like(parameter) * 0.1)
    peer.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return peer


def inputs_of(texts: list[str]) -> Any:
    return tokenizer()(texts, padding=True, return_tensors="pt", return_token_type_ids=False)


def opened_by_transformers(kind: Any, folder: Path) -> Any:
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model.eval()
