"""Control characters in users' text are shown, and never obeyed."""

import json
import os
import re
import subprocess

import pytest
from harness import ROOT, Trained, command, refused, run, write_jsonl

LABELS = ["\x1b[2Jred", "\x9b1mbold\x7f", "\u202egpj.exe"]
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = [{"text": f"a \x1b]0;title\x07 {i}", "label": LABELS[i % 3]} for i in range(9)]
    return write_jsonl(tmp_path_factory.mktemp("data") / "\x1b[31mname.jsonl", rows)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    tiny = {"model": ROOT / "examples/tiny-model", "from_scratch": True, "steps": 1}
    return Trained("classify", tmp_path_factory.mktemp("model"), train=data, valid=data, **tiny)


def test_notes_and_errors_escape_them(trained, data):
    message = refused("evaluate", model=trained.folder, data=data.with_suffix(".absent"))
    for text in (trained.notes, message):
        assert r"\x1b[31mname" in text
        assert not CONTROLS.search(text)


def test_json_escapes_them_and_keeps_their_value(trained, data):
    printed = run("predict", model=trained.folder, data=data).stdout
    assert not CONTROLS.search(printed)
    assert set(json.loads(printed.split("\n")[0])["scores"]) == set(LABELS)


def test_other_output_has_them_escaped_on_a_terminal_alone(tmp_path):
    output = tmp_path / LABELS[0]
    assert LABELS[0] in run("doctor", output=output).stdout
    screen, terminal = os.openpty()
    subprocess.run(command("doctor", output=output), stdout=terminal, check=True)
    shown = os.read(screen, 4096).decode().replace("\r\n", "\n")
    os.close(screen)
    os.close(terminal)
    assert r"\x1b[2Jred" in shown
    assert not CONTROLS.search(shown)
