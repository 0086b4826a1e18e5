"""Classification, embedding and tokenizing against Transformers."""

import csv
import json
import shutil

import pytest
import safetensors.torch
import scipy.stats
import sklearn.metrics
import torch
import transformers
from harness import Trained, answers, reviews, shared_data, write_jsonl, write_tsv
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

TEXTS = [text for text, _ in reviews(12)]
PAIRS = [text for text, _ in reviews(12, seed=5)]
LABELS = {
    "single_label_classification": ([["x", "y", "z"][i % 3] for i in range(12)], torch.arange(12) % 3),
    "multi_label_classification": (
        [[["x"], ["y", "z"], [], ["x", "z"]][i % 4] for i in range(12)],
        torch.tensor([[1.0, 0, 0], [0, 1, 1], [0, 0, 0], [1, 0, 1]] * 3),
    ),
    "regression": ([i / 8 for i in range(12)], torch.arange(12) / 8),
}


def encode(model, *texts):
    return AutoTokenizer.from_pretrained(model)(*texts, padding=True, return_tensors="pt")


def labelled_pairs(folder, labels):
    rows = [{"text": a, "text_pair": b, "label": label} for a, b, label in zip(TEXTS, PAIRS, labels, strict=True)]
    return write_jsonl(folder / "pairs.jsonl", rows)


@pytest.fixture(params=LABELS)
def problem(request, tiny_bert, tmp_path):
    """A model with a head that Transformers made, the same in a folder, and one batch as a file and as tensors."""
    labels, targets = LABELS[request.param]
    names = {0: "LABEL_0"} if request.param == "regression" else dict(enumerate("xyz"))
    torch.manual_seed(1)
    peer = AutoModelForSequenceClassification.from_pretrained(tiny_bert, id2label=names, problem_type=request.param)
    peer.save_pretrained(tmp_path / "start")
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path / "start")
    options = {"model": tmp_path / "start", "train": labelled_pairs(tmp_path, labels), "batch_size": 12, "dropout": 0}
    return peer.eval(), {**encode(tiny_bert, TEXTS, PAIRS), "labels": targets}, options


def test_logits_match(problem):
    peer, batch, options = problem
    logits = peer(**batch).logits.detach()
    lines = answers("predict", model=options["model"], data=options["train"])
    ours = torch.tensor([[line["value"]] if "value" in line else list(line["scores"].values()) for line in lines])
    if peer.config.problem_type == "single_label_classification":
        ours, logits = ours.log(), logits.log_softmax(1)
    elif peer.config.problem_type == "multi_label_classification":
        ours = ours.logit()
    torch.testing.assert_close(ours, logits, atol=1e-5, rtol=1e-4)


def test_every_gradient_matches(problem, tmp_path):
    peer, batch, options = problem
    peer(**batch).loss.backward()
    # One plain step at this rate moves each weight by 1024 times its gradient, which dwarfs the weight's own rounding.
    plain = {"optimizer": "sgd", "lr": 1024, "lr_schedule": "constant", "weight_decay": 0, "clip_norm": 0}
    after = safetensors.torch.load(Trained("classify", tmp_path / "out", steps=1, **plain, **options).weights)
    assert set(after) == {name for name, _ in peer.named_parameters()}
    for name, parameter in peer.named_parameters():
        tolerance = 1e-4 * parameter.grad.abs().max() + 1e-7  # The keys' biases have no gradient but for rounding.
        assert ((parameter.detach() - after[name]) / 1024 - parameter.grad).abs().max() < tolerance, name


def test_ten_successive_losses_match(problem, tmp_path):
    peer, batch, options = problem
    groups = [
        {"params": [p for p in peer.parameters() if p.dim() > 1], "weight_decay": 0.1},
        {"params": [p for p in peer.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=2e-3)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 2, 10)
    losses, norms = [], []
    for _ in range(10):
        loss = peer(**batch).loss
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(peer.parameters(), 0.3).item())
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    ours = Trained(
        "classify", tmp_path / "out", steps=10, lr=2e-3, warmup=2, weight_decay=0.1, clip_norm=0.3, **options
    )
    assert ours.series("loss") == pytest.approx(losses, rel=1e-4)
    assert ours.series("grad_norm") == pytest.approx(norms, rel=1e-4)


def test_metrics_match_scikit_learn_and_scipy(problem):
    peer, batch, options = problem
    output = peer(**batch)
    logits, truth = output.logits.detach(), batch["labels"]
    if peer.config.problem_type == "regression":
        pearson, spearman = scipy.stats.pearsonr(logits[:, 0], truth), scipy.stats.spearmanr(logits[:, 0], truth)
        expected = {"pearson": pearson.statistic, "spearman": spearman.statistic}
        expected["rmse"] = sklearn.metrics.root_mean_squared_error(truth, logits[:, 0])
        expected["mae"] = sklearn.metrics.mean_absolute_error(truth, logits[:, 0])
        expected["r2"] = sklearn.metrics.r2_score(truth, logits[:, 0])
    else:
        predicted, average = (logits.argmax(1), "macro") if truth.dim() == 1 else (logits > 0, "micro")
        scores = sklearn.metrics.precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)
        expected = dict(zip(["precision", "recall", "f1"], scores, strict=False))
        expected["accuracy"] = sklearn.metrics.accuracy_score(truth, predicted)
    [ours] = answers("evaluate", model=options["model"], data=options["train"], batch_size=5)
    if peer.config.problem_type != "regression":
        each = sklearn.metrics.f1_score(truth, predicted, average=None, zero_division=0)
        assert sorted(own["f1"] for own in ours.pop("by_class").values()) == pytest.approx(sorted(each))
    assert ours == pytest.approx({"count": 12, "loss": output.loss.item(), **expected}, abs=1e-4)


@pytest.mark.parametrize("head", ["pooler", "cls", "nsp"])
def test_a_trained_folder_gives_the_same_probabilities_in_transformers(head, tiny_bert, review_files, tmp_path):
    folder = Trained("classify", tmp_path / "out", model=tiny_bert, head=head, steps=20, lr=3e-3, **review_files).folder
    _, loading = AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values())
    theirs = transformers.pipeline("text-classification", model=str(folder), top_k=None)(TEXTS)
    ours = answers("predict", model=folder, data="-", stdin="\n".join(TEXTS))
    for line, scores in zip(ours, theirs, strict=True):
        assert line["label"] == scores[0]["label"]
        assert line["scores"] == pytest.approx({score["label"]: score["score"] for score in scores}, abs=1e-5)


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_nsp_starts_from_the_next_sentence_head(positive, tiny_bert, tmp_path):
    data = labelled_pairs(tmp_path, ["no", "yes"] * 6)
    run = Trained(
        "classify", tmp_path / "out", model=tiny_bert, train=data, head="nsp", positive_label=positive, steps=1, lr=0
    )
    assert "new weights" not in run.notes
    peer = transformers.BertForNextSentencePrediction.from_pretrained(tiny_bert)
    is_next = peer(**encode(tiny_bert, TEXTS, PAIRS)).logits.softmax(1)[:, 0]
    ours = [line["scores"][positive] for line in answers("predict", model=run.folder, data=data)]
    assert ours == pytest.approx(is_next.tolist(), abs=1e-5)


@pytest.mark.parametrize("form", ["fp16", "bf16", "sharded", "bare", "gamma", "gelu_new", "relu"])
def test_every_form_of_checkpoint_gives_transformers_states(form, tiny_bert, tmp_path):
    peer = AutoModel.from_pretrained(tiny_bert, **({"hidden_act": form} if form in ("gelu_new", "relu") else {}))
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    if form == "gamma":
        tensors = safetensors.torch.load_file(tiny_bert / "model.safetensors")
        old = {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in tensors.items()}
        safetensors.torch.save_file(old, folder / "model.safetensors")
    else:
        (folder / "model.safetensors").unlink()
        peer.to({"fp16": torch.float16, "bf16": torch.bfloat16}.get(form, torch.float32))
        peer.save_pretrained(folder, max_shard_size="30KB" if form == "sharded" else "1GB")
        assert (folder / "model.safetensors.index.json").exists() == (form == "sharded")
    [ours] = answers("embed", model=folder, data="-", stdin=TEXTS[0], pooling="none")
    expected = peer.float()(**encode(tiny_bert, TEXTS[:1])).last_hidden_state[0]
    torch.testing.assert_close(torch.tensor(ours["embedding"]), expected, atol=1e-4, rtol=0)


def test_minilm_embeddings_match(minilm, tmp_path):
    texts = ["A man is playing a guitar.", "Ünïcödé, and 中文 too!", "short", "many words here " * 40]
    batch = encode(minilm, texts)
    with torch.no_grad():
        output = AutoModel.from_pretrained(minilm)(**batch)
    mask = batch["attention_mask"].unsqueeze(2)
    mean = (output.last_hidden_state * mask).sum(1) / mask.sum(1)
    expected = {
        None: torch.nn.functional.normalize(mean),
        "mean": mean,
        "cls": output.last_hidden_state[:, 0],
        "pooler": output.pooler_output,
    }
    data = write_jsonl(tmp_path / "texts.jsonl", [{"text": text} for text in texts])
    for pooling, vectors in expected.items():
        ours = [line["embedding"] for line in answers("embed", model=minilm, data=data, pooling=pooling)]
        torch.testing.assert_close(torch.tensor(ours), vectors, atol=1e-4, rtol=0)


def assert_tokens_match(vocabulary, data, texts, **options):
    folder = shared_data(f"vocab/{vocabulary}")
    words = (folder / "vocab.txt").read_text().split("\n")[:-1]
    tokenizer = transformers.BertTokenizer(
        {word: i for i, word in enumerate(words)}, do_lower_case=vocabulary != "cased"
    )
    expected = tokenizer(*texts, return_offsets_mapping=True, truncation="max_length" in options, **options)
    ours = answers("tokenize", model=folder, data=data, **options)
    assert [line["ids"] for line in ours] == expected["input_ids"]
    assert [line["segments"] for line in ours] == expected["token_type_ids"]
    assert [list(map(tuple, line["offsets"])) for line in ours] == expected["offset_mapping"]
    assert ours[0]["tokens"] == expected.tokens(0)


@pytest.mark.parametrize(
    ("name", "vocabulary", "columns"),
    [(f"sst2/{part}.tsv", "uncased", [0]) for part in ("train", "dev", "sentences")]
    + [("mrpc/train.tsv", "uncased", [3, 4]), ("mrpc/dev.tsv", "cased", [3, 4])]
    + [(f"sentiment_zh/sentiment.{part}.data", "chinese", [0]) for part in ("train", "valid", "test")],
)
def test_tokens_match_on_every_line_of_real_data(name, vocabulary, columns):
    with shared_data(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[0 if vocabulary == "chinese" else 1 :]
    assert_tokens_match(vocabulary, shared_data(name), [[row[column] for row in rows] for column in columns])


def test_tokens_match_on_the_tokenizer_test_inputs(tmp_path):
    cases = json.loads(shared_data("tokenizer/tokenizer_tests.json").read_text())
    texts = sorted({case["input"] for group in cases.values() for case in group})
    data = write_jsonl(tmp_path / "texts.jsonl", [{"text": text} for text in texts])
    for vocabulary in ("uncased", "cased", "chinese"):
        assert_tokens_match(vocabulary, data, [texts])


def test_truncation_matches(tmp_path):
    data = write_tsv(tmp_path / "pairs.tsv", zip(TEXTS, PAIRS, strict=True), header=("text", "text_pair"))
    assert_tokens_match("uncased", data, [TEXTS, PAIRS], max_length=14)
