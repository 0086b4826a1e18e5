"""The text tasks on tokenizers other than BERT's, the choice of a default model, and its commit."""

import shutil

import pytest
import tokenizers
import tomllib
import torch
import transformers
from harness import (
    MINILM,
    Trained,
    answers,
    assert_same_bytes,
    refused,
    resumed_from,
    reviews,
    write_jsonl,
    write_tsv,
)
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CHINESE = [("这部电影很好看", "good"), ("这部电影太无聊", "bad")] * 4
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def write_model(folder, kind, tiny_bert):
    """A tiny BERT with RoBERTa's kind of tokenizer, or with XLM-R's."""
    if kind == "byte-level":
        peer = tokenizers.Tokenizer(models.BPE())
        peer.pre_tokenizer, peer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=310, special_tokens=SPECIAL, initial_alphabet=alphabet)
    else:
        peer = tokenizers.Tokenizer(models.Unigram())
        peer.pre_tokenizer, peer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=70, special_tokens=SPECIAL, unk_token="<unk>")
    peer.train_from_iterator([text for text, _ in reviews(60) + CHINESE], trainer)
    peer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), kind == "byte-level", False)
    torch.manual_seed(0)
    config = transformers.BertConfig.from_pretrained(tiny_bert, vocab_size=peer.get_vocab_size())
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    peer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.fixture(scope="module", params=["byte-level", "unigram"])
def model(request, tiny_bert, tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"), request.param, tiny_bert)


def logits_in_transformers(kind, folder, *texts, **options):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt", **options)
    peer = kind.from_pretrained(folder).eval()
    with torch.no_grad():
        return peer(**inputs).logits[0], inputs, peer.config.id2label


def test_a_classifier_of_pairs_loads_in_transformers_and_guards_its_vocabulary(model, tmp_path):
    rows = [{"text": text, "text_pair": text[::-1], "label": label} for text, label in reviews(16)]
    data = write_jsonl(tmp_path / "pairs.jsonl", rows)
    run = Trained("classify", tmp_path / "run", model=model, train=data, steps=2, max_length=24)
    for row, ours in zip(rows[:3], answers("predict", model=run.folder, data=data), strict=False):
        kind = transformers.AutoModelForSequenceClassification
        logits, _, labels = logits_in_transformers(kind, run.folder, row["text"], row["text_pair"], truncation=True)
        assert ours["label"] == labels[int(logits.argmax())]
        assert ours["score"] == pytest.approx(float(logits.softmax(0).max()), abs=1e-4)
    file = run.folder / "tokenizer.json"
    file.write_text(file.read_text().replace('"!"', '"!?"').replace('"很', '"天'))  # One token of either kind.
    assert "has changed since the model was saved" in refused("predict", model=run.folder, data=data)


def test_a_tagger_of_split_words_tags_a_text_as_transformers_does(model, tmp_path):
    sentences = [text.split() for text, _ in reviews(48)]
    rows = [{"tokens": words, "tags": [f"B-{len(word) % 3}" for word in words]} for words in sentences]
    data = write_jsonl(tmp_path / "words.jsonl", rows)
    run = Trained("tag", tmp_path / "run", model=model, train=data, head="softmax", steps=10, lr=3e-3)
    words = ["lovely", "plot", "was", "awful"]
    kind = transformers.AutoModelForTokenClassification
    logits, inputs, labels = logits_in_transformers(kind, run.folder, words, is_split_into_words=True)
    firsts = logits[[inputs.word_ids().index(index) for index in range(len(words))]].log_softmax(1)
    tags = [labels[int(tag)] for tag in firsts.argmax(1)]
    split = write_jsonl(tmp_path / "split.jsonl", [{"tokens": words, "tags": tags}])
    (metrics,) = answers("evaluate", model=run.folder, data=split)
    assert metrics["loss"] == pytest.approx(-float(firsts.max(1).values.mean()), abs=1e-4)
    (ours,) = answers("predict", model=run.folder, data="-", stdin=" ".join(words) + "\n")
    found = [(entity["start"], entity["end"], "B-" + entity["type"]) for entity in ours["entities"]]
    assert found == list(zip([0, 7, 12, 16], [6, 11, 15, 21], tags, strict=True))
    (given_split,) = answers("predict", model=run.folder, data=split)
    assert [entity["score"] for entity in ours["entities"]] == [entity["score"] for entity in given_split["entities"]]


def test_masks_are_filled_as_in_transformers(model, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(text for text, _ in reviews(20)))
    run = Trained("mlm", tmp_path / "run", model=model, train=tmp_path / "corpus.txt", whole_word=True, steps=2)
    logits, inputs, _ = logits_in_transformers(transformers.AutoModelForMaskedLM, run.folder, "the<mask> was fine")
    expected = logits[inputs["input_ids"][0].tolist().index(SPECIAL.index("<mask>"))].topk(5).indices.tolist()
    (ours,) = answers("predict", model=run.folder, data="-", stdin="the<mask> was fine\n")
    assert [candidate["id"] for candidate in ours["masks"][0]] == expected


def test_seq2seq_writes_its_targets_with_their_spaces(model, tmp_path):
    rows = [("fine", "a warm café"), ("dull", "这部电影 was slow")]
    data = write_tsv(tmp_path / "pairs.tsv", rows * 4, header=("source", "target"))
    run = Trained("seq2seq", tmp_path / "run", model=model, train=data, steps=120, lr=5e-3, dropout=0)
    written = answers("predict", model=run.folder, data="-", stdin="fine\ndull\n")
    assert [line["text"] for line in written] == [target for _, target in rows]


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """Returns a function that puts a folder into an empty cache, under a name and a commit."""
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def add(name, folder, commit):
        repo = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, repo / "snapshots" / commit)
        for path in (repo / "refs/main", repo / ".no_exist" / commit / "tokenizer.json"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(commit)

    return add


def model_and_revision(run):
    options = tomllib.loads((run.folder / "run.toml").read_text())
    return options["model"], options["revision"]


def test_text_that_the_default_cannot_spell_gets_the_multilingual_model(offline_hub, tiny_bert, tmp_path):
    chinese = {"train": write_tsv(tmp_path / "zh.tsv", CHINESE), "steps": 2, "save_every": 1}
    offline_hub(MINILM, tiny_bert, "a" * 40)
    alone = Trained("classify", tmp_path / "alone", **chinese)
    assert f"warning: --model {MULTILINGUAL}: can't reach" in alone.notes
    assert model_and_revision(alone) == (MINILM, "a" * 40)

    offline_hub(MULTILINGUAL, write_model(tmp_path / "multilingual", "unigram", tiny_bert), "b" * 40)
    run = Trained("classify", tmp_path / "run", **chinese)
    assert f"can't spell this text, so the model is {MULTILINGUAL}" in run.notes
    assert model_and_revision(run) == (MULTILINGUAL, "b" * 40)
    english = Trained("classify", tmp_path / "english", train=write_tsv(tmp_path / "en.tsv", reviews(8)), steps=1)
    assert model_and_revision(english) == (MINILM, "a" * 40)

    # Each resumed run keeps its model, and its commit too, though `main` has moved on to a model that would not fit.
    offline_hub(MULTILINGUAL, tiny_bert, "c" * 40)
    for name, earlier in {"first": alone, "second": run}.items():
        resumed = resumed_from(earlier, 1, "classify", tmp_path / name, **chinese)
        assert model_and_revision(resumed) == model_and_revision(earlier)
        assert_same_bytes(resumed, earlier)
    (line,) = answers("tokenize", model=MULTILINGUAL, revision="b" * 40, data="-", stdin="a\n")
    assert line["tokens"][0] == "<s>"
