"""Records, in bert4keras/saved, weights as bert4keras's example scripts save them, with each model's outputs.

Run it in Python 3.7 with tensorflow-cpu 1.15.0, keras 2.3.1, h5py 2.10.0 and bert4keras 0.11.5: once plainly, for the
HDF5 files, and once with TF_KERAS=1, for the checkpoints.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from bert4keras.backend import K, keras
from bert4keras.layers import ConditionalRandomField
from bert4keras.models import build_transformer_model
from bert4keras.optimizers import Adam
from bert4keras.snippets import ViterbiDecoder
from bert4keras.tokenizers import Tokenizer

DATA = Path(__file__).parent / "bert4keras"
FOLDER = DATA / "saved"
CONFIG = {
    "vocab_size": 284,
    "hidden_size": 8,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "hidden_act": "gelu",
    "max_position_embeddings": 32,
}
TEXTS = ["今天北京天气很好", "我们喜欢读书写字", "他们在上海学科学技术", "你好", "中国有很多人", "语言模型"]
TOKENIZER = Tokenizer(str(DATA / "models/bert/vocab.txt"), do_lower_case=True)
MASKED = 2


def build(**options):
    return build_transformer_model(str(FOLDER / "bert_config.json"), **options)


def randomise(model):
    """Large enough that every weight shows in the output."""
    for weight in model.trainable_weights:
        K.set_value(weight, np.random.normal(1 if "gamma" in weight.name else 0, 0.5, K.int_shape(weight)))


def outputs(model, masked=False):
    results = []
    for text in TEXTS:
        ids, segments = TOKENIZER.encode(text)
        if masked:
            ids[MASKED] = TOKENIZER.token_to_id("[MASK]")
        results.append(model.predict([np.array([ids]), np.array([segments])])[0])
    return results


def keep(name, expected):
    (FOLDER / f"{name}.json").write_text(json.dumps(dict(zip(TEXTS, expected)), ensure_ascii=False))  # noqa: B905


def record_tagger():
    """On the first two of the three layers."""
    encoder = build()
    crf = ConditionalRandomField(lr_multiplier=1000)
    states = encoder.get_layer("Transformer-1-FeedForward-Norm").output
    model = keras.Model(encoder.input, crf(keras.layers.Dense(5)(states)))
    randomise(model)
    moves = np.random.normal(0, 1, (5, 5))
    moves[[0, 3, 4, 0, 1, 2], [2, 2, 2, 4, 4, 4]] = -50  # Training would teach it that I follows only its own type.
    K.set_value(crf.weights[0], moves / 1000)
    model.save_weights(str(FOLDER / "tagger.weights"))
    decoder = ViterbiDecoder(K.eval(crf.trans), starts=[0], ends=[0])
    keep("tagger", [decoder.decode(scores)[1:-1].tolist() for scores in outputs(model)])


def record_classifier(name, model):
    randomise(model)
    model.save_weights(str(FOLDER / f"{name}.weights"))
    keep(name, [probabilities.tolist() for probabilities in outputs(model)])


def pooled(family, units, activation):
    encoder = build(model=family, with_pool=True)
    return keras.Model(encoder.input, keras.layers.Dense(units, activation=activation)(encoder.output))


def record_pretraining(family):
    """Under a distribution strategy, as bert4keras's own script has it."""
    with tf.distribute.MirroredStrategy(["/cpu:0"]).scope():
        model = build(model=family, with_mlm=True)
        model.compile(loss="sparse_categorical_crossentropy", optimizer=Adam(0.1))
    randomise(model)
    ids = np.array([TOKENIZER.encode(TEXTS[0])[0]])
    model.fit([ids, 0 * ids], ids[..., None], batch_size=1, verbose=0)
    model.save_weights(str(FOLDER / f"{family}.ckpt"))
    keep(family, [[int(rows[MASKED].argmax()), float(rows[MASKED].max())] for rows in outputs(model, masked=True)])


def record_shards():
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        for shard in range(2):
            with tf.device(f"/cpu:{shard}"):
                tf.Variable([[shard, 0.5, -2.0]], name=f"in_shard_{shard}")
        tf.get_variable("parted", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        session.run(tf.global_variables_initializer())
        tf.train.Saver(sharded=True).save(session, str(FOLDER / "sharded"), write_meta_graph=False)


np.random.seed(0)
FOLDER.mkdir(exist_ok=True)
(FOLDER / "bert_config.json").write_text(json.dumps(CONFIG))
shutil.copyfile(DATA / "models/bert/vocab.txt", FOLDER / "vocab.txt")
if os.environ.get("TF_KERAS"):
    record_classifier("pooled", pooled("bert", 3, "softmax"))
    for each in ["bert", "albert", "nezha"]:
        K.clear_session()
        record_pretraining(each)
    record_shards()
    (FOLDER / "checkpoint").unlink()
else:
    record_tagger()
    record_classifier("matching", build(model="roformer", with_nsp=True))
    record_classifier("sigmoid", pooled("albert", 1, "sigmoid"))
