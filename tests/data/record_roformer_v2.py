"""Records bert4keras/models/roformer_v2: a checkpoint, the same as Keras weights, and what bert4keras computes from it.

Run it in Python 3.7 with tensorflow-cpu 1.15.0, keras 2.3.1, h5py 2.10.0 and bert4keras 0.11.5.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from bert4keras.backend import K, keras
from bert4keras.models import build_transformer_model

MODELS = Path(__file__).parent / "bert4keras/models"
FOLDER = MODELS / "roformer_v2"
CONFIG = {
    "vocab_size": 284,
    "hidden_size": 12,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 20,
    "hidden_act": "relu",
    "max_position_embeddings": 64,
}
LAST_LAYER = "Transformer-1-FeedForward-Norm"
STEPS = 10
RATE = 0.01


def build(checkpoint: bool = True, **options: object) -> object:
    prefix = str(FOLDER / "bert_model.ckpt") if checkpoint else None
    config = str(FOLDER / "bert_config.json")
    return build_transformer_model(config, prefix, "roformer_v2", with_mlm=True, return_keras_model=False, **options)


def inputs_of(case: dict) -> list:
    return [np.array([case["token_ids"]]), np.array([case["segment_ids"]])]


def rounded(values: np.ndarray) -> list:
    return np.round(values.astype(float), 6).tolist()


def record_outputs(cases: list, long: dict) -> None:
    for application, suffix in [("encoder", ""), ("unilm", "_unilm"), ("lm", "_lm")]:
        model = build(application=application).model
        both = keras.Model(model.inputs, [model.get_layer(LAST_LAYER).output, model.output])
        for case in cases:
            states, probabilities = (batch[0] for batch in both.predict(inputs_of(case)))
            ids = np.argsort(-probabilities[3])[:5]
            case["last_hidden_state" + suffix] = rounded(states)
            case["mlm_top5" + suffix] = [{"position": 3, "ids": ids.tolist(), "probs": rounded(probabilities[3, ids])}]
        if not suffix:
            long["last_hidden_state"] = rounded(both.predict(inputs_of(long))[0][0])


def record_training(case: dict) -> dict:
    """Plain gradient descent on the mean loss of predicting each of one sequence's own tokens."""
    built = build()
    model, targets = built.model, np.array(case["token_ids"])
    loss = K.mean(K.sparse_categorical_crossentropy(K.constant(targets[None]), model.output))
    slopes = K.function(
        model.inputs, [loss] + list(map(tf.convert_to_tensor, K.gradients(loss, model.trainable_weights)))
    )
    losses, norms = [], []
    for _ in range(STEPS):
        value, *gradients = slopes(inputs_of(case))
        losses.append(float(value))
        by_weight = dict(zip(model.trainable_weights, gradients))  # noqa: B905
        norms = norms or {
            name: float(np.linalg.norm(by_weight[weight]))
            for layer, names in built.variable_mapping().items()
            if layer in built.layers
            for name, weight in zip(names, built.layers[layer].trainable_weights)  # noqa: B905
        }
        for weight, gradient in by_weight.items():
            K.set_value(weight, K.get_value(weight) - RATE * gradient)
    return {"rate": RATE, "losses": losses, "first_gradient_norms": norms}


np.random.seed(0)
FOLDER.mkdir(exist_ok=True)
(FOLDER / "bert_config.json").write_text(json.dumps(CONFIG))
shutil.copyfile(MODELS / "roformer/vocab.txt", FOLDER / "vocab.txt")
start = build(checkpoint=False)
for each in start.model.trainable_weights:
    K.set_value(each, np.random.normal(0, 0.4, K.int_shape(each)))
start.save_weights_as_checkpoint(str(FOLDER / "bert_model.ckpt"))
start.model.save_weights(str(FOLDER / "keras.weights"))
for name in ["checkpoint", "bert_model.ckpt.meta"]:
    (FOLDER / name).unlink()

earlier = json.loads((MODELS / "roformer/expected.json").read_text())
given = ["text", "text_pair", "token_ids", "segment_ids", "hierarchical_position"]
*short, longest = ({key: case[key] for key in given if key in case} for case in [*earlier["cases"], earlier["long"]])
record_outputs(short, longest)
expected = {"cases": short, "long": longest, "training": record_training(short[2])}
(FOLDER / "expected.json").write_text(json.dumps(expected, ensure_ascii=False))
