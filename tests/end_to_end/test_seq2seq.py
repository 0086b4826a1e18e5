"""`train seq2seq`, and decoding."""

import itertools
import json
import math
import random
import shutil

import pytest
import sacrebleu
import torch
from harness import (
    BAD,
    GOOD,
    ROOT,
    VOCABULARY,
    Trained,
    answers,
    assert_same_training,
    refused,
    resumed_from,
    reviews,
    run,
    write_tsv,
)
from language import CLS, SEP, assert_same_step, ids_of, masked_lm, one_plain_step, prefix_logits
from rouge_score.rouge_scorer import RougeScorer
from safetensors.torch import load_file, save_file

WORDS = GOOD + BAD


def write_pairs(path, rows):
    return write_tsv(path, rows, header=("source", "target"))


def summaries(count, seed=0):
    return [(text, " ".join(text.split()[::3])) for text, _ in reviews(count, seed)]


def texts(folder, sources, **options):
    return [line["text"] for line in answers("predict", model=folder, data="-", stdin="\n".join(sources), **options)]


@pytest.fixture(scope="module")
def options(tmp_path_factory, tiny_bert):
    """At a batch size of 8 an epoch's last batch holds one example, so two of three workers have no target."""
    folder = tmp_path_factory.mktemp("summaries")
    files = {
        "train": write_pairs(folder / "train.tsv", summaries(41)),
        "valid": write_pairs(folder / "valid.tsv", summaries(11, seed=1)),
    }
    length = {"steps": 30, "eval_every": 15, "save_every": 13, "keep_checkpoints": 3, "best_metric": "loss"}
    return files | length | {"model": tiny_bert, "batch_size": 8, "optimizer": "lamb", "lr": 0.01, "top_k": 20}


@pytest.fixture(scope="module")
def alone(tmp_path_factory, options):
    return Trained("seq2seq", tmp_path_factory.mktemp("alone") / "run", **options)


def test_three_workers_that_accumulate_match_one(alone, options, tmp_path):
    spread = Trained("seq2seq", tmp_path / "run", workers=3, grad_accum_steps=2, **options)
    assert_same_training(spread, alone)
    assert spread.series("rouge1", "eval") == pytest.approx(alone.series("rouge1", "eval"))


def test_recompute_changes_no_loss(alone, options, tmp_path):
    assert_same_training(Trained("seq2seq", tmp_path / "run", recompute=True, **options), alone, loss=1e-6)


def test_resumes_to_the_same_bytes_even_with_other_decoding(alone, options, tmp_path):
    resumed = resumed_from(alone, 13, "seq2seq", tmp_path / "run", **options | {"top_k": None, "beams": 2})
    assert resumed.weights == alone.weights
    remembered = json.loads((resumed.folder / "lockstep.json").read_text())["options"]
    assert (remembered["beams"], remembered.get("top-k")) == ("2", None)


def test_loss_and_gradients_match_transformers_under_the_prefix_mask(tiny_bert, tmp_path):
    rows = [("the film was very warm", "warm film"), ("a dull and slow story", "the plot is slow")]
    train = write_pairs(tmp_path / "train.tsv", rows)
    trained = one_plain_step("seq2seq", tmp_path / "run", model=tiny_bert, train=train, max_target_length=3)
    model = masked_lm(tiny_bert)
    # The second target is cut, and so does not teach the model to end.
    targets = [[*ids_of(rows[0][1]), SEP], ids_of(rows[1][1])[:3]]
    logits = [
        prefix_logits(model, [CLS, *ids_of(source), SEP], target[:-1])
        for (source, _), target in zip(rows, targets, strict=True)
    ]
    loss = torch.nn.functional.cross_entropy(torch.cat(logits), torch.tensor(targets).flatten())
    assert_same_step(trained, model, loss)
    assert "0 sources cut to 58 tokens, and 1 target to --max-target-length 3" in trained.notes


SOURCES = [source for source, _ in summaries(11, seed=1)]


def test_sampling_follows_the_seed_and_the_position_not_the_batching(alone):
    sampled = texts(alone.folder, SOURCES)
    assert texts(alone.folder, SOURCES, batch_size=2, workers=3) == sampled
    assert texts(alone.folder, SOURCES, seed=1) != sampled
    repeated = texts(alone.folder, SOURCES[:1] * 6)
    assert repeated[0] == sampled[0]
    assert len(set(repeated)) > 3


def test_a_flag_overrides_the_remembered_way_to_decode(alone):
    assert texts(alone.folder, SOURCES, beams=2, seed=1) == texts(alone.folder, SOURCES, beams=2, seed=2)
    assert "--beams and --top-p" in refused("predict", model=alone.folder, data="-", beams=2, top_p=0.5)


def test_never_writes_a_token_that_has_no_text(alone, tmp_path):
    folder = shutil.copytree(alone.folder, tmp_path / "model")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY).replace("café", "[unused1]") + "\n")
    weights = load_file(folder / "model.safetensors")
    weights["cls.predictions.bias"][ids_of("[PAD] [CLS] [MASK] café")] = 200
    weights["cls.predictions.bias"][ids_of("film")] = 100
    save_file(weights, folder / "model.safetensors")
    card = folder / "lockstep.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"checksums": {}}))
    for decoding in [{"top_k": 1}, {"beams": 3}, {"top_p": 0.9}]:
        assert texts(folder, ["a story"], max_target_length=2, **decoding) == ["film film"]


def test_a_long_source_is_cut_to_leave_room_for_the_target(alone):
    source = " ".join(SOURCES).replace("café", "a").split()
    options = {"model": alone.folder, "data": "-", "max_length": 20, "max_target_length": 7}
    long, cut = (run("predict", stdin=" ".join(words), **options) for words in (source, source[:10]))
    assert long.stdout == cut.stdout
    assert "1 input was truncated to the first 10 tokens" in long.stderr
    assert "truncated" not in cut.stderr


def train_on_triples(folder, tiny_bert, target_of):
    """Returns the run, and the rows of triples that it has not seen."""
    triples = list(itertools.product(WORDS, repeat=3))
    random.Random(0).shuffle(triples)
    rows = [(" ".join(triple), " ".join(target_of(triple))) for triple in triples]
    files = {"train": write_pairs(folder / "train.tsv", rows[100:]), "valid": write_pairs(folder / "v.tsv", rows[:100])}
    length = {"steps": 400, "eval_every": 400, "log_every": 100, "lr": 0.005, "dropout": 0}
    return Trained("seq2seq", folder / "run", model=tiny_bert, from_scratch=True, **files, **length), rows[:100]


@pytest.fixture(scope="module")
def reverser(tmp_path_factory, tiny_bert):
    return train_on_triples(tmp_path_factory.mktemp("reverse"), tiny_bert, reversed)


@pytest.mark.parametrize("decoding", [{}, {"beams": 4}, {"temperature": 0.3}, {"precision": "bf16"}])
def test_learns_to_reverse_triples_that_it_has_not_seen(reverser, decoding):
    trained, unseen = reverser
    sources, targets = zip(*unseen, strict=True)
    assert tuple(texts(trained.folder, sources, **decoding)) == targets


def test_cannot_learn_random_targets(tiny_bert, tmp_path):
    generator = random.Random(1)
    trained, _ = train_on_triples(tmp_path, tiny_bert, lambda _: generator.choices(WORDS, k=3))
    # Three of a target's four tokens are each one of ten. A mask that leaked would bring the loss far below that.
    assert trained.summary["loss"] == pytest.approx(0.75 * math.log(len(WORDS)), rel=0.05)


def test_metrics_are_those_of_the_predictions(reverser, tmp_path):
    trained, unseen = reverser
    rows = [(source, f"{target} film" if i % 2 else source) for i, (source, target) in enumerate(unseen)]
    data = write_pairs(tmp_path / "data.tsv", rows)
    [metrics] = answers("evaluate", model=trained.folder, data=data)
    written = [line["text"] for line in answers("predict", model=trained.folder, data=data)]
    wanted = [target for _, target in rows]
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"])
    scores = [scorer.score(*pair) for pair in zip(wanted, written, strict=True)]
    expected = {name: sum(score[name].fmeasure for score in scores) / len(rows) for name in scorer.rouge_types}
    expected |= {"bleu": sacrebleu.corpus_bleu(written, [wanted], lowercase=True).score / 100, "count": len(rows)}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_bad_input_is_refused_before_any_work(options, tmp_path):
    def message(**changes):
        return refused("train", "seq2seq", output=tmp_path / "run", **options | changes)

    (tmp_path / "short.jsonl").write_text('{"text": "a film", "target": "film"}\n{"text": "a plot"}\n')
    assert "short.jsonl:2" in message(train=tmp_path / "short.jsonl")
    assert "one.tsv" in message(train=write_tsv(tmp_path / "one.tsv", [[text] for text in SOURCES], header=["text"]))
    assert "no room for the input" in message(max_length=16, max_target_length=13)
    assert "--beams and --top-k exclude each other" in message(beams=2)
    assert "rougeL" in message(best_metric="accuracy")
    assert not (tmp_path / "run").exists()


def test_the_example_runs(tiny_bert, tmp_path):
    example = ROOT / "examples/seq2seq"
    trained = Trained("seq2seq", tmp_path / "run", model=tiny_bert, train=example / "train.tsv", steps=1)
    lines = answers("predict", model=trained.folder, data=example / "valid.tsv")
    assert len(lines) == len((example / "valid.tsv").read_text().splitlines()) - 1
