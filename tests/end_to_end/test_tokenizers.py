"""Tokenizers beside Hugging Face's and SentencePiece. `bench/tokenizer_parity.py ids` is the long form."""

import io
import json
import shutil
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from harness import ROOT, refused, shared_data, unavailable
from tokenizer_peer import MODELS, added_tokens, differences, load_peer, our_encodings, random_texts, texts_in
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, processors, trainers

ENGLISH = [line for line in (ROOT / "examples/lm/corpus.txt").read_text().splitlines() if line]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def hub_file(model, name):
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except OSError as error:
        return unavailable(f"can't get {model}: {error}")


@pytest.mark.parametrize("model", MODELS)
def test_published_tokenizers_give_the_peers_ids_and_offsets(model):
    peer = load_peer(hub_file(model, "tokenizer.json"))
    files = ["wnut17/emerging.dev.conll", "mrpc/dev.tsv", "sentiment_zh/sentiment.valid.data"]
    texts = [text for name in files for text in texts_in(shared_data(name))[:100]]
    texts += ["-" * size for size in range(1, 40)]  # Several of a Unigram's paths tie on these.
    assert differences(model, peer, texts + random_texts(1000, 1, added_tokens(peer))) == []


def bpe(**settings):
    return models.BPE(**settings), trainers.BpeTrainer(vocab_size=700, special_tokens=["<unk>"], show_progress=False)


def unigram():
    trainer = trainers.UnigramTrainer(vocab_size=700, special_tokens=["<unk>"], unk_token="<unk>", show_progress=False)
    return models.Unigram(), trainer


def word_piece():
    trainer = trainers.WordPieceTrainer(vocab_size=700, special_tokens=["<unk>"], show_progress=False)
    return models.WordPiece(unk_token="<unk>", max_input_chars_per_word=12), trainer


N, P = normalizers, pre_tokenizers
# A model, its normalizers and its pre-tokenizers. Between them they have every component.
PIPELINES = {
    "llama2": (bpe(unk_token="<unk>", fuse_unk=True), [N.Prepend("▁"), N.Replace(" ", "▁")], []),
    "mistral": (bpe(unk_token="<unk>"), [], [P.Metaspace(prepend_scheme="first", split=False)]),
    "llama3": (
        bpe(ignore_merges=True),
        [N.NFC()],
        [P.Split(Regex(LLAMA3), "isolated"), P.ByteLevel(False, use_regex=False)],
    ),
    "falcon": (bpe(), [N.NFKC()], [P.Punctuation("contiguous"), P.ByteLevel(True), P.Digits(False)]),
    "albert": (unigram(), [N.NFKD(), N.StripAccents(), N.Lowercase()], [P.WhitespaceSplit(), P.Metaspace()]),
    "deberta": (unigram(), [N.Replace(Regex(r"\s{2,}|[\n\r\t]"), " "), N.Strip(left=False)], [P.Metaspace()]),
    "words": (word_piece(), [N.NFD(), N.Strip()], [P.Whitespace(), P.Digits(True)]),
    "bert": (word_piece(), [N.BertNormalizer(clean_text=False)], [P.BertPreTokenizer()]),
    "splits": (
        bpe(unk_token="<unk>"),
        [],
        [
            P.Split(Regex(r"[\p{Han}[.,]]|\W\d"), "merged_with_previous"),
            P.Split(Regex(r"\w+|$"), "merged_with_next", invert=True),
            P.Split("\t", "removed"),
        ],
    ),
}


def trained_peer(name, folder):
    (model, trainer), normalizing, splitting = PIPELINES[name]
    peer = tokenizers.Tokenizer(model)
    peer.normalizer, peer.pre_tokenizer = N.Sequence(normalizing), P.Sequence(splitting)
    peer.train_from_iterator(ENGLISH + [text for text in random_texts(60, 2) if len(set(text)) < 14], trainer)
    file = json.loads(peer.to_str())
    if name in ("llama2", "deberta"):
        vocabulary = file["model"]["vocab"]
        if name == "llama2":
            vocabulary |= {token: len(vocabulary) + index for index, token in enumerate(BYTES)}
        else:
            vocabulary += [[token, 0.0] for token in BYTES]
        file["model"]["byte_fallback"] = True
    peer = tokenizers.Tokenizer.from_str(json.dumps(file))
    peer.add_special_tokens(["<s>", "</s>", AddedToken("<mask>", lstrip=True)])
    peer.add_tokens([AddedToken("Café"), AddedToken("<r>", rstrip=True, normalized=False)])
    ends = [(token, peer.token_to_id(token)) for token in ("<s>", "</s>")]
    frame = processors.TemplateProcessing("<s> $A", "<s> $A </s> <s>:1 $B:1", ends)
    peer.post_processor = {
        "llama3": processors.Sequence([processors.ByteLevel(trim_offsets=True), frame]),
        "falcon": processors.RobertaProcessing(ends[1], ends[0]),
        "words": processors.BertProcessing(ends[1], ends[0]),
        "splits": None,
    }.get(name, frame)
    peer.save(str(folder / "tokenizer.json"))
    return load_peer(folder / "tokenizer.json")


@pytest.mark.parametrize("name", PIPELINES)
def test_each_component_gives_the_peers_ids_segments_and_offsets(name, tmp_path):
    peer = trained_peer(name, tmp_path)
    texts = ENGLISH[:20] + random_texts(600, 3, added_tokens(peer))
    assert differences(tmp_path, peer, texts) == []
    peer.enable_truncation(21)
    assert differences(tmp_path, peer, list(zip(texts[:100], texts[100:200], strict=True)), max_length=21) == []


@pytest.mark.parametrize(
    ("model", "files"),
    [
        ("FacebookAI/roberta-base", ["vocab.json", "merges.txt"]),
        ("openai-community/gpt2", ["vocab.json", "merges.txt", "config.json"]),
        ("FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model", "config.json"]),
        ("google-t5/t5-small", ["spiece.model"]),
    ],
)
def test_the_older_files_alone_give_what_tokenizer_json_does(model, files, tmp_path):
    for name in files:
        shutil.copy(hub_file(model, name), tmp_path)
    peer = load_peer(hub_file(model, "tokenizer.json"))
    texts = (
        texts_in(shared_data("mrpc/dev.tsv"))[1:100] + texts_in(shared_data("sentiment_zh/sentiment.valid.data"))[:100]
    )
    texts += [f"a {token} b" for token in added_tokens(peer)]
    assert differences(tmp_path, peer, list(zip(texts, texts[::-1], strict=True))) == []


@pytest.mark.parametrize(
    ("tokenizer_class", "file", "settings"),
    [
        ("DebertaV2Tokenizer", "spm.model", {"control_symbols": ["[CLS]", "[SEP]"], "hard_vocab_limit": False}),
        (
            "LlamaTokenizer",
            "tokenizer.model",
            {
                "model_type": "bpe",
                "byte_fallback": True,
                "normalization_rule_name": "identity",
                "remove_extra_whitespaces": False,
            },
        ),
    ],
)
def test_a_sentencepiece_model_gives_that_librarys_ids(tokenizer_class, file, settings, tmp_path):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(ENGLISH), model_writer=written, vocab_size=400, minloglevel=2, num_threads=1, **settings
    )
    (tmp_path / file).write_bytes(written.getvalue())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer_class}))
    peer = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    opening, closing = ([peer["[CLS]"]], [peer["[SEP]"]]) if file == "spm.model" else ([peer.bos_id()], [])
    texts = [*ENGLISH[:50], "  two  spaces ", "ﬁne ｗｉｄｅ\ttab", "天气 😀 café"]
    assert [line["ids"] for line in our_encodings(tmp_path, texts)] == [
        opening + ids + closing for ids in peer.encode(texts)
    ]


def test_a_component_that_we_lack_is_refused_by_name(tmp_path):
    peer = trained_peer("words", tmp_path)
    peer.pre_tokenizer = P.UnicodeScripts()
    peer.save(str(tmp_path / "tokenizer.json"))
    message = refused("tokenize", model=tmp_path, data="-", stdin="a\n")
    assert 'tokenizer.json: the pre-tokenizer "UnicodeScripts" is not supported' in message
    assert "ByteLevel, Digits, Metaspace" in message
