"""`train mlm` and `train lm`, and what their models do."""

import gzip
import itertools
import json
import math
import shutil

import pytest
import torch
import transformers
from harness import (
    ROOT,
    VOCABULARY,
    Trained,
    answers,
    assert_same_training,
    refused,
    resumed_from,
    reviews,
    run,
    write_jsonl,
)
from language import CLS, MASK, SEP, assert_same_step, ids_of, masked_lm, one_plain_step, prefix_logits

SENTENCE = "the film was very warm ."


def write_corpus(path, documents):
    path.write_text("\n\n".join(documents) + "\n")
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "corpus.txt", [text for text, _ in reviews(30)])


@pytest.fixture(scope="module")
def sentence(tmp_path_factory, tiny_bert):
    """Options for a corpus of exactly one sequence."""
    path = write_corpus(tmp_path_factory.mktemp("sentence") / "sentence.txt", [SENTENCE])
    return {"model": tiny_bert, "train": path, "max_length": 8}


# At this mask rate most shares of a batch have no target, and some whole batches have none.
OBJECTIVES = {
    "mlm": ("mlm", {"mask_rate": 0.02, "optimizer": "lamb", "lr": 0.01}),
    "lm": ("lm", {"lr": 0.001}),
    "prefix-lm": ("lm", {"prefix_lm": True, "optimizer": "lamb", "lr": 0.01}),
}


@pytest.fixture(scope="module", params=OBJECTIVES)
def alone(request, tmp_path_factory, tiny_bert, corpus):
    """The task, its options, and its run on one worker."""
    task, own = OBJECTIVES[request.param]
    options = {"model": tiny_bert, "train": corpus, "valid_fraction": 0.3, "max_length": 12, "batch_size": 6}
    options |= {"steps": 30, "eval_every": 15, "save_every": 13, "keep_checkpoints": 3, "best_metric": "loss"} | own
    return task, options, Trained(task, tmp_path_factory.mktemp(request.param) / "run", **options)


def test_three_workers_that_accumulate_match_one(alone, tmp_path):
    task, options, expected = alone
    assert_same_training(Trained(task, tmp_path / "run", workers=3, grad_accum_steps=2, **options), expected)
    if task == "mlm":
        assert (0, 0) in zip(expected.series("loss"), expected.series("grad_norm"), strict=True)


def test_recompute_changes_no_loss(alone, tmp_path):
    task, options, expected = alone
    assert_same_training(Trained(task, tmp_path / "run", recompute=True, **options), expected, loss=1e-6)


def test_resumes_to_the_same_bytes(alone, tmp_path):
    task, options, expected = alone
    resumed = resumed_from(expected, 13, task, tmp_path / "run", **options)
    assert resumed.series("loss") == expected.series("loss")
    assert resumed.weights == expected.weights


@pytest.mark.parametrize("tied", [True, False])
def test_masked_loss_and_gradients_match_transformers(tied, sentence, tiny_bert, tmp_path):
    if not tied:
        untied = transformers.BertForMaskedLM.from_pretrained(tiny_bert, tie_word_embeddings=False)
        untied.save_pretrained(shutil.copytree(tiny_bert, tmp_path / "untied"))
        sentence = sentence | {"model": tmp_path / "untied"}
    trained = one_plain_step("mlm", tmp_path / "run", mask_rate=0.5, seed=1, **sentence)

    # The program does not say what it masked. Of all that it may have done, short of a random token, which this seed
    # does not draw, only the true choice gives the loss and then every gradient.
    choices = [[(token, -100), (MASK, token), (token, token)] for token in ids_of(SENTENCE)]
    inputs, labels = torch.tensor(list(itertools.product([(CLS, -100)], *choices, [(SEP, -100)]))[1:]).unbind(2)
    model = masked_lm(sentence["model"])
    with torch.no_grad():
        losses = torch.nn.functional.cross_entropy(model(inputs).logits.transpose(1, 2), labels, reduction="none")
    found = (losses.sum(1) / (labels >= 0).sum(1) - trained.series("loss")[0]).abs().argmin()
    assert MASK in inputs[found]
    assert_same_step(trained, model, model(inputs[found, None], labels=labels[found, None].contiguous()).loss)


def test_causal_loss_and_gradients_match_transformers(sentence, tiny_bert, tmp_path):
    model = transformers.BertLMHeadModel.from_pretrained(tiny_bert, is_decoder=True).eval()
    ids = torch.tensor([[CLS, *ids_of(SENTENCE)]])
    assert_same_step(one_plain_step("lm", tmp_path / "run", **sentence), model, model(ids, labels=ids).loss)


def test_prefix_lm_draws_a_new_split_each_epoch(sentence, tiny_bert, tmp_path):
    trained = Trained("lm", tmp_path / "run", prefix_lm=True, lr=0, dropout=0, epochs=40, **sentence)
    model, ids = masked_lm(tiny_bert), ids_of(SENTENCE)
    expected = [
        torch.nn.functional.cross_entropy(
            prefix_logits(model, [CLS, *ids[:at], SEP], ids[at:-1]), torch.tensor(ids[at:])
        )
        for at in range(len(ids))
    ]
    assert sorted(set(trained.series("loss"))) == pytest.approx(sorted(loss.item() for loss in expected), rel=1e-5)


def test_masks_change_each_epoch_but_not_in_evaluation(tiny_bert, corpus, tmp_path):
    options = {"model": tiny_bert, "train": corpus, "valid": corpus, "seed": 7, "mask_rate": 0.3, "whole_word": True}
    trained = Trained("mlm", tmp_path / "run", lr=0, dropout=0, epochs=3, **options)
    assert len({round(loss, 4) for loss in trained.series("loss")}) == 3
    assert len(set(trained.series("loss", "eval"))) == 1
    [metrics] = answers("evaluate", model=trained.folder, data=corpus, batch_size=2)
    assert metrics == pytest.approx({name: trained.summary[name] for name in metrics}, rel=1e-5)
    assert metrics["perplexity"] == pytest.approx(math.exp(metrics["loss"]))


def test_whole_word_masks_all_the_pieces_of_a_word_or_none(tiny_bert, tmp_path):
    word = write_corpus(tmp_path / "word.txt", ["zyxwvutsrq"])
    options = {"model": tiny_bert, "train": word, "max_length": 12, "mask_rate": 0.5, "epochs": 40}
    # Ten pieces chosen one by one would leave about one step in a thousand without a target.
    assert 10 < Trained("mlm", tmp_path / "run", whole_word=True, **options).series("loss").count(0) < 30


def test_a_corpus_is_the_same_in_every_form(tiny_bert, corpus, tmp_path):
    documents = corpus.read_text().strip().split("\n\n")
    zipped = tmp_path / "first.txt.gz"
    zipped.write_bytes(gzip.compress("\n\n".join(documents[:9]).encode()))
    records = write_jsonl(tmp_path / "rest.jsonl", [{"text": text} for text in documents[9:]])
    whole = Trained("mlm", tmp_path / "whole", model=tiny_bert, train=corpus, steps=2)
    assert (
        Trained("mlm", tmp_path / "parts", model=tiny_bert, train=[zipped, records], steps=2).weights == whole.weights
    )


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory, tiny_bert, corpus):
    options = {"train": corpus, "valid": corpus, "max_length": 16, "batch_size": 8, "steps": 60, "eval_every": 20}
    return Trained("mlm", tmp_path_factory.mktemp("scratch") / "run", model=tiny_bert, from_scratch=True, **options)


def test_keeps_the_model_of_lowest_perplexity(pretrained):
    perplexities = pretrained.series("perplexity", "eval")
    assert pretrained.summary["perplexity"] == min(perplexities) < perplexities[0]


def assert_fills_as(model, ids, masks):
    probabilities = model(torch.tensor([ids])).logits[0, torch.tensor(ids) == MASK].softmax(1)
    for candidates, expected in zip(masks, probabilities, strict=True):
        scores, tokens = expected.topk(5)
        assert [(one["id"], one["token"]) for one in candidates] == [(i, VOCABULARY[i]) for i in tokens.tolist()]
        assert [one["score"] for one in candidates] == pytest.approx(scores.tolist(), rel=1e-4)


@pytest.mark.parametrize("maker", ["lockstep", "transformers"])
def test_fills_masks_as_transformers_does(maker, pretrained, tiny_bert, tmp_path):
    folder = pretrained.folder
    if maker == "transformers":
        folder = shutil.copytree(tiny_bert, tmp_path / "theirs")
        masked_lm(tiny_bert).save_pretrained(folder)
    model, loading = transformers.AutoModelForMaskedLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    texts = ["the [MASK] was very [MASK] .", "a fine film", "[MASK]"]
    lines = answers("predict", model=folder, data="-", stdin="\n".join(texts))
    for text, line in zip(texts, lines, strict=True):
        assert_fills_as(model, [CLS, *ids_of(text), SEP], line["masks"])


def test_no_mask_is_lost_from_a_long_text(pretrained):
    words = ["[MASK]", *SENTENCE.split() * 4, "[MASK]", *SENTENCE.split() * 4, "[MASK]"]
    [line] = answers("predict", model=pretrained.folder, data="-", stdin=" ".join(words), batch_size=2)
    model = masked_lm(pretrained.folder)
    for window, candidates in zip([words[:14], words[18:32], words[-14:]], line["masks"], strict=True):
        assert_fills_as(model, [CLS, *ids_of(" ".join(window)), SEP], [candidates])


def test_fine_tuning_is_not_held_to_the_pretraining_length(pretrained, review_files, tmp_path):
    tuned = Trained("classify", tmp_path / "run", model=pretrained.folder, steps=1, **review_files)
    assert "max-length = 64" in (tuned.folder / "run.toml").read_text()
    assert transformers.AutoTokenizer.from_pretrained(pretrained.folder).model_max_length == 64


@pytest.mark.parametrize("prefix_lm", [None, True])
def test_a_language_model_continues_what_it_learnt(prefix_lm, tiny_bert, tmp_path):
    recital = "the film was very warm and a cast is quite clever ."
    text = write_corpus(tmp_path / "recital.txt", [recital] * 100)
    options = {"model": tiny_bert, "train": text, "max_length": 20, "lr": 0.005, "steps": 250, "dropout": 0}
    trained = Trained("lm", tmp_path / "run", prefix_lm=prefix_lm, **options)
    prompts = ["very warm and a cast", "dull " * 30 + "the film was very warm and a cast"]
    result = run("predict", model=trained.folder, data="-", stdin="\n".join(prompts), precision="fp32", threads=1)
    assert [json.loads(line) for line in result.stdout.splitlines()] == [{"text": "is quite clever."}] * 2
    assert "1 input was truncated to the last 9 tokens" in result.stderr


def test_bad_input_is_refused_before_any_work(tiny_bert, corpus, tmp_path):
    def message(task="mlm", **options):
        return refused("train", task, **{"model": tiny_bert, "train": corpus, "output": tmp_path / "run"} | options)

    assert "empty.txt: the corpus is empty" in message(train=write_corpus(tmp_path / "empty.txt", [" "]))
    assert "too few for one sequence" in message("lm", train=write_corpus(tmp_path / "short.txt", [SENTENCE]))
    (tmp_path / "broken.jsonl").write_text('{"text": "a film"}\n{"text": \n')
    assert "broken.jsonl:2" in message(train=tmp_path / "broken.jsonl")
    assert "raise --mask-rate" in message(valid=corpus, mask_rate=1e-9)
    assert "--max-target-length 70" in message("lm", max_target_length=70)

    no_mask = shutil.copytree(tiny_bert, tmp_path / "no_mask")
    (no_mask / "vocab.txt").write_text("\n".join(VOCABULARY).replace("[MASK]", "mask") + "\n")
    assert "no [MASK]" in message(model=no_mask, train=tmp_path / "absent.txt")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("task", ["mlm", "lm"])
def test_the_example_runs(task, tiny_bert, tmp_path):
    example = ROOT / "examples" / task
    trained = Trained(task, tmp_path / "run", model=tiny_bert, train=example / "corpus.txt", steps=1)
    lines = answers("predict", model=trained.folder, data=example / "new.txt")
    assert len(lines) == len((example / "new.txt").read_text().splitlines())
