"""Any label and any column name of `classify` survives training, saving, resuming, loading and predicting."""

import csv
import json
import random

import pytest
from harness import Trained, answers, resumed_from, reviews, write_jsonl

AWKWARD = [
    *["Person, real", 'say "so"', "it's", "two\nlines", "tab\there", "back\\slash", "a;b", "a|b", "{x}", "50%", "#1"],
    *["-x", "--resume", "=1+1", "a=b", "\x01", "\x1b[31m", "del\x7f", "<b>&", "a/b", "../up", "LABEL_0", "LABEL_1"],
    *["Same", "same", "SAME", "é", "e\u0301", "中文", "😀", "loss", "count", "1.5x", "007", "true", "x" * 300],
]
LETTERS = "ab AB,;\"'\\\n\t=-#{}<>\x02\x7fé中😀"


def names(generator, count):
    """A reader trims a cell, so none has white space at its ends."""
    made = ("".join(generator.choices(LETTERS, k=5)).strip() + "z" for _ in range(count))
    return generator.sample(sorted({*AWKWARD, *made}), count)


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize(
    ("seed", "count", "several", "write"),
    [(0, 50, False, write_csv), (1, 2, False, write_jsonl), (2, 50, True, write_jsonl), (3, 50, True, write_csv)],
)
def test_labels_and_column_names_come_back_as_they_were(seed, count, several, write, tiny_bert, tmp_path):
    generator = random.Random(seed)
    labels = names(generator, count)
    text_column, label_column = names(generator, 2)
    rows = []
    for index, (text, _) in enumerate(reviews(3 * count)):
        cell = [labels[index % count], generator.choice(labels)] if several else labels[index % count]
        cell = json.dumps(cell) if several and write is write_csv else cell
        rows.append({label_column: cell, text_column: f"{text} {index}"})
    data = write(tmp_path / f"rows.{write.__name__.removeprefix('write_')}", rows)
    config = tmp_path / "columns.toml"  # A flag's value can't start with two dashes.
    quoted = [json.dumps(name, ensure_ascii=False).replace("\x7f", "\\u007f") for name in (text_column, label_column)]
    config.write_text("text-column = {}\nlabel-column = {}\n".format(*quoted))

    first = Trained(
        "classify", tmp_path / "run", config=config, model=tiny_bert, train=data, valid=data, steps=2, save_every=1
    )
    again = resumed_from(first, 1, "classify", tmp_path / "again", config=first.folder / "run.toml")
    assert again.weights == first.weights
    predicted = answers("predict", model=again.folder, data=data)
    assert len(predicted) == len(rows)
    assert sorted(predicted[0]["scores"]) == sorted(labels)
    [metrics] = answers("evaluate", model=again.folder, data=data)
    assert metrics["loss"] == pytest.approx(first.summary["loss"], rel=1e-5)


def test_a_number_is_one_label_however_it_is_written_and_never_another_labels_position(tiny_bert, tmp_path):
    spellings = ["1", "1.0", "LABEL_1", "LABEL_0", "0", "-0", "01", "1e0"]
    rows = [{"text": text, "label": spellings[index % 8]} for index, (text, _) in enumerate(reviews(24))]
    data = write_csv(tmp_path / "rows.csv", rows)
    trained = Trained("classify", tmp_path / "run", model=tiny_bert, train=data, valid=data, steps=1)
    predicted = answers("predict", model=trained.folder, data=data)
    assert set(predicted[0]["scores"]) == set(spellings) - {"1.0"}
    right = sum(line["label"] == row["label"].removesuffix(".0") for line, row in zip(predicted, rows, strict=True))
    assert trained.summary["accuracy"] == pytest.approx(right / len(rows))
