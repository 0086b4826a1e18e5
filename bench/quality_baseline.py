"""The simple alternative to training: scikit-learn's linear models, on frozen states or on a node's features.

States are standardised. The penalty is chosen on the validation rows, as the program's best step is.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import transformers
from quality_data import DataSet, Row
from scipy import sparse, stats
from seqeval.metrics import f1_score as entity_f1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from threadpoolctl import threadpool_limits

PRIOR_VARIANCES = [0.001, 0.01, 0.1, 1, 10, 100]  # scikit-learn's C.


class FrozenEncoder:
    def __init__(self, options: dict[str, Any]) -> None:
        layers = {"num_hidden_layers": options["num_layers"]} if "num_layers" in options else {}
        self.model = transformers.AutoModel.from_pretrained(options["model"], **layers).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(options["model"])

    def states(self, encoded: Any) -> list[Any]:
        """[tokens, width] for each text."""
        order = sorted(range(len(encoded["input_ids"])), key=lambda i: len(encoded["input_ids"][i]))
        found: dict[int, Any] = {}
        for first in range(0, len(order), 64):
            part = order[first : first + 64]
            batch = self.tokenizer.pad({key: [encoded[key][i] for i in part] for key in encoded}, return_tensors="pt")
            with torch.inference_mode():
                states = self.model(**batch).last_hidden_state
            found |= {i: states[row, : len(encoded["input_ids"][i])].numpy() for row, i in enumerate(part)}
        return [found[i] for i in range(len(order))]

    def mean_states(self, rows: list[Row], max_length: int) -> Any:
        texts = [[row[key] for row in rows] for key in ("text", "text_pair") if key in rows[0]]
        return np.stack(
            [one.mean(0) for one in self.states(self.tokenizer(*texts, truncation=True, max_length=max_length))]
        )

    def word_states(self, rows: list[Row]) -> Any:
        """The state of each word's first piece; zeros for a word with none."""
        encoded = self.tokenizer([row["tokens"] for row in rows], is_split_into_words=True, truncation=True)
        words = []
        for i, states in enumerate(self.states(encoded)):
            first = {word: piece for piece, word in reversed(list(enumerate(encoded.word_ids(i))))}
            words += [states[first[word]] if word in first else 0 * states[0] for word in range(len(rows[i]["tokens"]))]
        return np.stack(words)


def node_features(data: DataSet) -> Any:
    """A row for each node id: its features, or where there are none, a 1 for each neighbour."""
    files = data.files()
    if "features" in files:
        lines = [line.split() for line in files["features"].read_text().splitlines()]
        cells = [(int(line[0]), int(pair.split(":")[0])) for line in lines for pair in line[1:]]
    else:
        ends = [(int(a), int(b)) for a, b in re.findall(r"(\d+)\D(\d+)", files["edges"].read_text())]
        cells = ends + [(b, a) for a, b in ends]
    return sparse.csr_matrix((np.ones(len(cells)), tuple(zip(*cells, strict=True))))


def features_of(data: DataSet, rows: list[Row]) -> Any:
    if data.task == "node":
        return node_features(data)[[int(row["node"]) for row in rows]]
    encoder = FrozenEncoder(data.options)
    return (
        encoder.word_states(rows)
        if data.task == "tag"
        else encoder.mean_states(rows, data.options.get("max_length", 256))
    )


def labels_and_scorer(data: DataSet, training: list[Row], validation: list[Row]) -> tuple[Any, Callable[[Any], float]]:
    if data.task == "tag":
        expected = [row["tags"] for row in validation]
        ends: Any = np.cumsum([len(tags) for tags in expected])[:-1]
        tags = [tag for row in training for tag in row["tags"]]
        return tags, lambda found: entity_f1(expected, [part.tolist() for part in np.split(found, ends)])
    if "labels" in training[0]:
        sets = MultiLabelBinarizer().fit_transform([row["labels"] for row in training + validation])
        return sets[: len(training)], lambda found: f1_score(sets[len(training) :], found, average="micro")
    labels, truth = ([row["label"] for row in rows] for rows in (training, validation))
    if data.metric == "spearman":
        return labels, lambda found: stats.spearmanr(truth, found).statistic
    return labels, lambda found: accuracy_score(truth, found)


def linear_models(data: DataSet, several: bool) -> Iterator[Any]:
    logistic = LogisticRegression(max_iter=300, warm_start=not several)
    for variance in PRIOR_VARIANCES:
        if data.metric == "spearman":
            yield Ridge(alpha=1 / variance)
        else:
            logistic.set_params(C=variance)
            yield OneVsRestClassifier(logistic) if several else logistic


def best_score(data: DataSet, training: list[Row], validation: list[Row]) -> float:
    warnings.simplefilter("ignore")  # Weak penalties do not converge, and strong ones predict no entity.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    labels, score = labels_and_scorer(data, training, validation)
    features = features_of(data, training + validation)
    if data.task != "node":
        features = StandardScaler().fit(features[: len(labels)]).transform(features)
    best = -1.0
    for model in linear_models(data, "labels" in training[0]):
        with threadpool_limits(1):  # The thread pools of NumPy and SciPy slow each other down.
            found = float(score(model.fit(features[: len(labels)], labels).predict(features[len(labels) :])))
        if found < best - 0.02:
            break
        best = max(best, found)
    return best
