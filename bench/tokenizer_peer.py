"""Holds `lockstep tokenize` to Hugging Face's `tokenizers`: the texts to try, and where the two differ on them."""

import gzip
import json
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tokenizers
from runner import lockstep

MODELS = [
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-mpnet-base-v2",
    "openai-community/gpt2",
    "google-t5/t5-small",
]

Input = str | tuple[str, str]

# Where normalizers and splitters have their cases: controls and spaces, marks, jamo, ligatures, wide forms and emoji.
BLOCKS = [
    (0x1, 0x7F), (0x80, 0x24F), (0x2B0, 0x52F), (0x300, 0x36F), (0x590, 0x6FF), (0x900, 0xDFF), (0xE00, 0xFFF),
    (0x1100, 0x11FF), (0x1AB0, 0x1FFF), (0x2000, 0x206F), (0x2070, 0x27BF), (0x3000, 0x33FF), (0x4E00, 0x9FFF),
    (0xAC00, 0xD7A3), (0xF900, 0xFFFF), (0x1D400, 0x1D7FF), (0x1F1E6, 0x1F9FF), (0x10000, 0x1FFFF), (0x20000, 0x10FFFF),
]  # fmt: skip
SCRAPS = [
    " ", " ", " ", "  ", "     ", "\t", "\n", "\r\n", "\u00a0", "\u3000", "\u200d", "\ufe0f", "\u0301", "\u0323",
    "\u2581", "\u0120", "'s", "'LL", "``", "''", "...", "--", "33333", "the", " The", "unaffable", "İ", "ß", "ﬁ",
]  # fmt: skip


def random_texts(count: int, seed: int, added: Sequence[str] = ()) -> list[str]:
    """Each mixes a few blocks of Unicode with scraps of English, white space and the tokenizer's `added` tokens."""
    generator = random.Random(seed)

    def text() -> str:
        blocks = generator.choices(BLOCKS, k=generator.randint(1, 3))
        parts = []
        for _ in range(generator.randint(1, 24)):
            draw = generator.random()
            if draw < 0.6:
                parts.append(chr(generator.randint(*generator.choice(blocks))))
            else:
                parts.append(generator.choice(added if added and draw > 0.96 else SCRAPS))
        return "".join(parts)

    return [text() for _ in range(count)]


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def texts_in(path: Path) -> list[str]:
    """The strings of a JSON file, or the lines of any other."""
    content = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    if ".json" in path.suffixes:
        return list(strings_in(json.loads(content)))
    lines = [line for line in content.split("\n") if line]
    return list(strings_in([json.loads(line) for line in lines])) if ".jsonl" in path.suffixes else lines


def load_peer(file: str | Path) -> Any:
    peer = tokenizers.Tokenizer.from_file(str(file))
    peer.no_padding()
    peer.no_truncation()
    return peer


def added_tokens(peer: Any) -> list[str]:
    return [token.content for token in peer.get_added_tokens_decoder().values()]


def write_inputs(path: Path, inputs: Sequence[Input]) -> Path:
    rows = [{"text": each} if isinstance(each, str) else {"text": each[0], "text_pair": each[1]} for each in inputs]
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def our_encodings(model: str | Path, inputs: Sequence[Input], **options: object) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        printed = lockstep("tokenize", model=model, data=write_inputs(Path(folder) / "in.jsonl", inputs), **options)
    return [json.loads(line) for line in printed.split("\n") if line]


def differences(model: str | Path, peer: Any, inputs: Sequence[Input], **options: object) -> list[str]:
    """A line for each input on which the ids, the segments or the offsets differ."""
    found = []
    all_ours = our_encodings(model, inputs, **options)
    for each, ours, theirs in zip(inputs, all_ours, peer.encode_batch(list(inputs)), strict=True):
        expected = {"ids": theirs.ids, "segments": theirs.type_ids, "offsets": [list(span) for span in theirs.offsets]}
        if key := next((key for key in expected if ours[key] != expected[key]), None):
            found.append(f"{each!a}: {key} {ours[key]}, where the peer has {expected[key]}")
    return found
