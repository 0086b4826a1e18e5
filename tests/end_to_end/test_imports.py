"""What users of bert4keras and PyTorch already have: checkpoints, Keras weights, TFRecords and pickles."""

import gzip
import json
import os
import shutil

import h5py
import pytest
import safetensors.torch
import torch
import transformers
from harness import ROOT, Trained, answers, assert_same_training, refused, run, shared_data, write_jsonl, write_tsv

DATA = ROOT / "tests/data/bert4keras"
BERT = DATA / "models/bert"
SAVED = DATA / "saved"
CLASSIFIER = {"model": BERT, "lower_case": True, "keras_weights": DATA / "finetuned/best_model.weights"}
TAGGER = {"model": SAVED / "bert.ckpt", "keras_weights": SAVED / "tagger.weights"}
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def read_json(path):
    return json.loads(path.read_text())


def piped(texts):
    return {"data": "-", "stdin": "\n".join(texts), "input_format": "text"}


def embeddings(model):
    return answers("embed", model=model, pooling="pooler", **piped(["the cat", "a film, 2024"]))


def test_a_checkpoint_opens_by_its_prefix_and_under_other_names(tmp_path):
    case = read_json(BERT / "expected.json")["cases"][0]
    for file in BERT.iterdir():
        name = file.name.replace("bert_model.ckpt", "model.ckpt-90").replace("config", "config_tiny")
        shutil.copy(file, tmp_path / name.replace("vocab", "vocab_chinese"))
    for model in [BERT / "bert_model.ckpt", tmp_path, tmp_path / "model.ckpt-90.index"]:
        [line] = answers("tokenize", model=model, **piped([case["text"]]))
        assert len(line["ids"]) == len(case["token_ids"])
        assert embeddings(model) == embeddings(BERT)


def test_a_checkpoint_from_others_with_adam_slots_fills_masks_as_transformers_does(tmp_path):
    model = shared_data("tf_checkpoints/keras_bert")
    assert "warning" not in run("convert", model=model, output=tmp_path / "hf", format="hf").stderr
    expected = transformers.pipeline("fill-mask", model=str(tmp_path / "hf"))("all [MASK] and no play")
    [line] = answers("predict", model=model, **piped(["all [MASK] and no play"]))
    assert [each["score"] for each in line["masks"][0]] == pytest.approx([each["score"] for each in expected], abs=1e-5)


def test_convert_refuses_a_mismatched_checkpoint_and_a_folder_in_use(tmp_path):
    model = shutil.copytree(BERT, tmp_path / "model")
    assert "which would be lost" in refused("convert", model=model, output=model)
    assert "not empty" in refused("convert", model=model, output=tmp_path)
    (model / "bert_config.json").write_text(
        json.dumps(read_json(BERT / "bert_config.json") | {"intermediate_size": 81})
    )
    message = refused("convert", model=model, output=tmp_path / "out")
    assert "bert_model.ckpt.index: tensor bert/encoder/layer_0/intermediate/dense/kernel has shape [32, 80]" in message
    assert not (tmp_path / "out").exists()


def assert_recorded_probabilities(options, tmp_path, labels="012"):
    cases = read_json(DATA / "finetuned/expected.json")["cases"]
    for some in [cases[:2], cases[2:]]:  # Texts, and pairs.
        rows = [{key: case[key] for key in ["text", "text_pair"] if case[key]} for case in some]
        lines = answers("predict", data=write_jsonl(tmp_path / "rows.jsonl", rows), **options)
        for line, case in zip(lines, some, strict=True):
            assert line["scores"] == pytest.approx(dict(zip(labels, case["probs"], strict=True)), abs=1e-4)


def test_the_keras_classifier_gives_its_recorded_probabilities(tmp_path):
    assert_recorded_probabilities(CLASSIFIER, tmp_path)
    for layout in ["hf", "tf"]:
        run("convert", output=tmp_path / layout, format=layout, labels="c, a,b", **CLASSIFIER)
        assert_recorded_probabilities({"model": tmp_path / layout}, tmp_path, "cab")
    case = read_json(DATA / "finetuned/expected.json")["cases"][1]
    [best] = transformers.pipeline("text-classification", model=str(tmp_path / "hf"))(case["text"])
    assert best == {"label": "a", "score": pytest.approx(case["probs"][1], abs=1e-4)}


def test_training_goes_on_from_a_keras_head_with_the_same_labels(tmp_path):
    data = write_tsv(tmp_path / "rows.tsv", [("the cat", "a"), ("the dog", "b"), ("a good book", "c")])
    [before] = answers("evaluate", data=data, labels="c,a,b", **CLASSIFIER)
    options = CLASSIFIER | {"train": data, "steps": 1, "dropout": 0}
    kept = Trained("classify", tmp_path / "kept", labels="c,a,b", **options)
    assert kept.series("loss") == pytest.approx([before["loss"]], rel=1e-5)
    assert "--labels" in Trained("classify", tmp_path / "new", **options).notes


@pytest.mark.parametrize("name", ["matching", "sigmoid", "pooled"])
def test_other_keras_classifiers(name, tmp_path):
    """RoFormer's next-sentence head, one sigmoid on ALBERT's pooler, and a checkpoint from tf.keras."""
    expected = read_json(SAVED / f"{name}.json")
    options = {"model": SAVED / "bert.ckpt", "keras_weights": SAVED / f"{name}.weights"}
    run("convert", output=tmp_path / "hf", **options)
    for model in [options, {"model": tmp_path / "hf"}]:
        for line, probabilities in zip(answers("predict", **model, **piped(expected)), expected.values(), strict=True):
            assert list(line["scores"].values())[-len(probabilities) :] == pytest.approx(probabilities, abs=1e-4)


def test_a_keras_crf_gives_its_recorded_paths_before_and_after_training(tmp_path):
    expected = {text: [TAGS[tag] for tag in path] for text, path in read_json(SAVED / "tagger.json").items()}
    data = write_jsonl(tmp_path / "rows.jsonl", [{"tokens": list(text), "tags": expected[text]} for text in expected])
    assert "--crf-lr-multiplier" in refused("predict", data=data, **TAGGER)
    options = TAGGER | {"crf_lr_multiplier": 1000, "labels": ",".join(TAGS)}
    run("convert", output=tmp_path / "tf", format="tf", **options)
    # Training numbers the tags in another order.
    more = write_jsonl(tmp_path / "more.jsonl", [{"tokens": list("你好北京"), "tags": TAGS[1:]}])
    trained = Trained("tag", tmp_path / "more", train=more, steps=1, lr=1e-9, **options)
    for model in [options, {"model": tmp_path / "tf"}, {"model": trained.folder}]:
        assert [line["tags"] for line in answers("predict", data=data, **model)] == list(expected.values())
    unnamed = answers("predict", data=data, **options | {"labels": None})
    assert {entity["type"] for line in unnamed for entity in line["entities"]} <= {"0", "1"}


@pytest.mark.parametrize("family", ["bert", "albert", "nezha"])
def test_what_bert4keras_pretrained_fills_masks(family):
    expected = read_json(SAVED / f"{family}.json")
    lines = answers("predict", model=SAVED / f"{family}.ckpt", **piped(f"{t[0]}[MASK]{t[2:]}" for t in expected))
    for line, (token, probability) in zip(lines, expected.values(), strict=True):
        assert (line["masks"][0][0]["id"], line["masks"][0][0]["score"]) == (
            token,
            pytest.approx(probability, abs=1e-4),
        )


def test_keras_weights_that_do_not_fit_are_refused(tmp_path):
    text = piped(["hello"])
    assert "dense_13/kernel:0 is for 3" in refused("predict", labels="a,b", **CLASSIFIER, **text)
    assert "tensor Embedding-Token/embeddings:0 has shape" in refused(
        "predict", **CLASSIFIER | {"model": TAGGER["model"]}, **text
    )
    assert "--family says nezha" in refused("predict", family="nezha", **CLASSIFIER, **text)

    pooled = shutil.copy(CLASSIFIER["keras_weights"], tmp_path / "pooled.weights")
    with h5py.File(pooled, "r+") as file:  # As h5py 3 writes names.
        file.move("CLS-token", "global_average_pooling1d_1")
        names = [name.decode().replace("CLS-token", "global_average_pooling1d_1") for name in file.attrs["layer_names"]]
        file.attrs["layer_names"] = names
    assert "global_average_pooling1d_1" in refused("predict", model=BERT, keras_weights=pooled, **text)


def test_tfrecords_train_on_their_recorded_masks(tmp_path):
    records = read_json(DATA / "corpus.json")["records"]
    ids, masks = (torch.tensor([record[key] for record in records]) for key in ["token_ids", "mask_ids"])
    run("convert", model=BERT, output=tmp_path / "hf")
    peer = transformers.AutoModelForMaskedLM.from_pretrained(tmp_path / "hf")
    loss = peer(ids.where(masks == 0, masks - 1), ids != 0, labels=ids.where(masks != 0, -100)).loss.item()

    options = {"model": BERT, "steps": 4, "batch_size": len(records), "dropout": 0, "lr": 1e-3}
    one = Trained("mlm", tmp_path / "one", train=DATA / "corpus.tfrecord", **options)
    assert one.series("loss")[0] == pytest.approx(loss, rel=1e-5)
    assert one.series("tokens")[0] == (ids != 0).sum()
    packed = tmp_path / "corpus.gz"
    packed.write_bytes(gzip.compress((DATA / "corpus.tfrecord").read_bytes()))
    assert_same_training(Trained("mlm", tmp_path / "two", train=packed, workers=2, **options), one)


def test_tfrecords_that_are_cut_or_of_another_vocabulary_are_refused(tiny_bert, tmp_path):
    records = shutil.copy(DATA / "corpus.tfrecord", tmp_path)
    options = {"train": records, "output": tmp_path / "out"}
    assert "corpus.tfrecord: record 1: " in refused("train", "mlm", model=tiny_bert, **options)
    assert "only mlm" in refused("train", "lm", model=BERT, **options)
    os.truncate(records, 400)
    assert "truncated" in refused("train", "mlm", model=BERT, **options)


@pytest.fixture
def without_weights(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))


@pytest.mark.parametrize("form", ["zip", "older", "shards"])
def test_pickled_weights_give_what_safetensors_give(form, tiny_bert, without_weights):
    # As in models that were converted from TensorFlow, each matrix is a transposed view.
    tensors = {
        k: v.t().contiguous().t() for k, v in safetensors.torch.load_file(tiny_bert / "model.safetensors").items()
    }
    tensors["bert.embeddings.position_ids"] = torch.arange(64).expand(1, -1)
    shards = {name: f"part{i % 2}.bin" if form == "shards" else "pytorch_model.bin" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        part = {name: tensor for name, tensor in tensors.items() if shards[name] == shard}
        torch.save(part, without_weights / shard, _use_new_zipfile_serialization=form != "older")
    if form == "shards":
        (without_weights / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    assert embeddings(without_weights) == embeddings(tiny_bert)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_of_anything_else_is_refused_by_name_and_not_run(zipped, without_weights, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for content, named in [({"a": MakesAFolder()}, "mkdir"), (torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear")]:
        torch.save(content, without_weights / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
        assert named in refused("embed", model=without_weights, **piped(["a"]))
    assert not (tmp_path / "made").exists()
