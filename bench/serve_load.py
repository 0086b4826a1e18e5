"""Loads `lockstep serve` with many clients on loopback, and checks every answer against `lockstep predict`.

Each client sends one text a request, and the next as soon as it has the answer. They all live in this one process, on
the server's own cores, so they are kept cheap: requests are made beforehand, and answers are read afterwards.
"""

import argparse
import json
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from runner import MINILM, PROGRAM, data_file, lockstep, processor, train

CONTENT_LENGTH = re.compile(rb"Content-Length: (\d+)")


@dataclass
class Client:
    connection: socket.socket
    index: int = 0  # Of the text that it is asking about.
    sent_at: float = 0
    received: bytes = b""


@dataclass
class Load:
    sent: int = 0
    seconds: float = 0
    answers: list[tuple[int, int, bytes]] = field(default_factory=list)  # The text's index, the status and the body.
    latencies: list[float] = field(default_factory=list)
    memory_mb: list[float] = field(default_factory=list)  # Each second.


@contextmanager
def serving(model: Path, *options: str) -> Iterator[tuple[int, int]]:
    """The server's process id and port."""
    arguments = [str(PROGRAM), "serve", "--model", str(model), "--port", "0", *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            line = next(line for line in process.stderr if "listening on" in line or "error" in line)
            if "error" in line:
                sys.exit(line)
            yield process.pid, int(line.rpartition(":")[2])
        finally:
            process.terminate()


def resident_mb(pid: int) -> float:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def request_for(text: str) -> bytes:
    body = json.dumps({"inputs": text}).encode()
    return b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def apply_load(pid: int, port: int, texts: list[str], clients: int, seconds: float) -> Load:
    requests = [request_for(text) for text in texts]
    load = Load()
    waiting = selectors.DefaultSelector()

    def ask(connection: socket.socket | None) -> None:
        client = Client(connection or socket.create_connection(("127.0.0.1", port)), load.sent % len(texts))
        load.sent += 1
        client.sent_at = time.monotonic()
        client.connection.sendall(requests[client.index])
        (waiting.modify if connection else waiting.register)(client.connection, selectors.EVENT_READ, client)

    def receive(client: Client) -> None:
        more = client.connection.recv(1 << 16)
        client.received += more
        head, _, body = client.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if length and len(body) == int(length[1]):
            load.answers.append((client.index, int(head[9:12]), body))
            load.latencies.append(time.monotonic() - client.sent_at)
        elif more:
            return
        goes_on = time.monotonic() - started < seconds
        stays_open = goes_on and more and b"Connection: close" not in head
        if not stays_open:
            waiting.unregister(client.connection)
            client.connection.close()
        if goes_on:
            ask(client.connection if stays_open else None)

    started = time.monotonic()
    for _ in range(clients):
        ask(None)
    while waiting.get_map() and (ready := waiting.select(timeout=60)):
        for key, _ in ready:
            receive(key.data)
        load.seconds = time.monotonic() - started
        if load.seconds > len(load.memory_mb) + 1:
            load.memory_mb.append(resident_mb(pid))
    return load


def count_wrong(load: Load, expected: list[dict[str, float]], tolerance: float) -> int:
    def is_right(scores: dict[str, float], body: bytes) -> bool:
        found = {entry["label"]: entry["score"] for entry in json.loads(body)}
        return found.keys() == scores.keys() and all(abs(found[name] - scores[name]) <= tolerance for name in found)

    return sum(status == 200 and not is_right(expected[index], body) for index, status, body in load.answers)


def predict(model: Path, texts: list[str], folder: Path, precision: str) -> tuple[list[dict[str, float]], float]:
    """The scores of each text, and how many texts `predict` answers a second once it has started."""

    def timed(part: list[str]) -> tuple[str, float]:
        (folder / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in part))
        started = time.monotonic()
        printed = lockstep("predict", model=model, data=folder / "texts.jsonl", precision=precision)
        return printed, time.monotonic() - started

    startup = min(timed(texts[:1])[1] for _ in range(2))
    printed, seconds = timed(texts)
    return [json.loads(line)["scores"] for line in printed.splitlines()], len(texts) / (seconds - startup)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a classifier (default: MiniLM, trained briefly on SST-2)")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", type=int, help="how many of SST-2's sentences to ask about (default: all)")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    sentences = data_file("sst2/sentences.tsv")
    texts = [line.partition("\t")[0] for line in sentences.read_text().splitlines()[1:]][: options.texts]

    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or Path(scratch) / "model"
        if not options.model:
            train("classify", model, model=MINILM, train=sentences, steps=40)
        expected, predict_rate = predict(model, texts, Path(scratch), options.precision)
        with serving(model, "--precision", options.precision) as (pid, port):
            load = apply_load(pid, port, texts, options.clients, options.seconds)
        with serving(model, "--precision", options.precision, "--max-queue", str(options.clients // 4)) as (pid, port):
            overload = apply_load(pid, port, texts, options.clients, min(options.seconds, 3))

    # In bf16, a score moves a little with the other texts of its batch.
    tolerance = 1e-4 if options.precision == "fp32" else 1e-2
    print(processor())
    faults = 0
    for title, each, allowed in (("load", load, {200}), ("a queue for a quarter of the clients", overload, {200, 429})):
        statuses = Counter(status for _, status, _ in each.answers)
        wrong, lost = count_wrong(each, expected, tolerance), each.sent - len(each.answers)
        print(f"{title}: {each.sent:,} requests, by status {dict(statuses)}; {wrong} wrong, {lost} lost")
        faults += wrong + lost + (set(statuses) != allowed)
    rate = len(load.answers) / load.seconds
    print(f"texts a second: serve {rate:,.0f}, predict {predict_rate:,.0f}: {rate / predict_rate:.0%}")
    cuts = statistics.quantiles(load.latencies, n=100)
    print(f"latency: median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms")
    sixth = max(len(load.memory_mb) // 6, 1)
    print(
        f"resident memory, every {sixth} s:",
        ", ".join(f"{size:.0f}" for size in load.memory_mb[sixth - 1 :: sixth]),
        "MB",
    )
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
