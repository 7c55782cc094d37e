"""Records the values of losses, metrics and constraints, for the R tests of those.

    KERAS_BACKEND=jax python record_losses.py tests/testthat/fixtures/keras-losses.json
"""

import json
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np

losses, metrics, constraints = keras.losses, keras.metrics, keras.constraints
random = np.random.default_rng(1)
ROWS = 24


def stored(values: Any) -> dict[str, Any]:
    array = np.asarray(values, np.float64)
    return {"shape": array.shape, "values": [float(f"{one:.7g}") for one in array.ravel()]}


def noise(*shape: int) -> Any:
    return random.normal(size=shape).round(2)


def shares(logits: Any) -> Any:
    return (np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)).round(4)


classes = random.integers(0, 4, ROWS)
labels = random.integers(0, 2, (ROWS, 4))
values = noise(ROWS, 4)
logits = noise(ROWS, 4) + np.eye(4)[classes]
vectors = noise(ROWS, 4)
arrays = {
    "weights": random.integers(0, 4, ROWS),
    "values": values,
    "guesses": (values + noise(ROWS, 4)).round(2),
    "counts": random.poisson(2, (ROWS, 4)),
    "rates": np.abs(values) + 0.1,
    "classes": classes,
    "one_hot": np.eye(4)[classes],
    "logits": logits,
    "shares": shares(logits),
    "chosen": logits.argmax(-1)[:, None],
    "labels": labels,
    "signs": 2 * labels - 1,
    "chances": (1 / (1 + np.exp(1 - 2 * labels + noise(ROWS, 4)))).round(4),
    "groups": np.append(classes[1:], 7),
    "embeddings": (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).round(4),
    "masks": random.integers(0, 2, (ROWS, 3, 2)),
    "pixels": random.uniform(size=(ROWS, 3, 2)).round(2),
    "words": np.tile([[1, 1, 2], [2, 1, 0], [2, 0, 0], [0, 0, 0]], (ROWS // 4, 1)),
    "sounds": noise(ROWS, 5, 3),
}

loss_cases = [
    (losses.MeanSquaredError(), "values", "guesses"),
    (losses.MeanAbsoluteError(reduction="sum"), "masks", "pixels"),
    (losses.MeanAbsolutePercentageError(), "rates", "guesses"),
    (losses.MeanSquaredLogarithmicError(), "counts", "guesses"),
    (losses.Huber(0.7), "values", "guesses"),
    (losses.LogCosh(), "values", "guesses"),
    (losses.Poisson(), "counts", "rates"),
    (losses.CosineSimilarity(), "values", "guesses"),
    (losses.KLDivergence(), "one_hot", "shares"),
    (losses.Hinge(), "labels", "guesses"),
    (losses.Hinge(), "values", "guesses"),
    (losses.SquaredHinge(), "signs", "guesses"),
    (losses.CategoricalHinge(), "one_hot", "logits"),
    (losses.BinaryCrossentropy(label_smoothing=0.2), "labels", "chances"),
    (losses.BinaryCrossentropy(from_logits=True), "labels", "logits"),
    (losses.BinaryFocalCrossentropy(), "labels", "chances"),
    (losses.BinaryFocalCrossentropy(True, 0.3, 1.5, True, 0.1), "labels", "logits"),
    (losses.CategoricalCrossentropy(label_smoothing=0.2), "one_hot", "rates"),
    (losses.CategoricalCrossentropy(from_logits=True), "one_hot", "logits"),
    (losses.CategoricalFocalCrossentropy(), "one_hot", "shares"),
    (losses.CategoricalFocalCrossentropy([1, 2, 3, 4], 0.5, True, 0.1), "one_hot", "logits"),
    (losses.SparseCategoricalCrossentropy(), "classes", "shares"),
    (losses.SparseCategoricalCrossentropy(from_logits=True), "classes", "logits"),
    (losses.CategoricalGeneralizedCrossEntropy(0.7), "classes", "shares"),
    (losses.Dice(), "masks", "pixels"),
    (losses.Dice(axis=(1, 2)), "masks", "pixels"),
    (losses.Tversky(0.3, 0.8, axis=-1), "labels", "chances"),
    (losses.Circle(gamma=8.0), "groups", "embeddings"),
    (losses.Circle(margin=0.2, remove_diagonal=False, reduction="sum"), "groups", "embeddings"),
    (losses.CTC(), "words", "sounds"),
]

metric_cases = [
    (metrics.MeanSquaredLogarithmicError(), "counts", "rates"),
    (metrics.LogCoshError(), "values", "guesses"),
    (metrics.KLDivergence(), "one_hot", "shares"),
    (metrics.CosineSimilarity(), "values", "guesses"),
    (metrics.PearsonCorrelation(), "values", "guesses"),
    (metrics.ConcordanceCorrelation(), "values", "guesses"),
    (metrics.R2Score(), "values", "guesses"),
    (metrics.R2Score("variance_weighted_average", 3), "values", "guesses"),
    (metrics.Hinge(), "labels", "guesses"),
    (metrics.SquaredHinge(), "signs", "guesses"),
    (metrics.CategoricalHinge(), "one_hot", "logits"),
    (metrics.TopKCategoricalAccuracy(2), "one_hot", "shares"),
    (metrics.SparseTopKCategoricalAccuracy(2), "classes", "shares"),
    (metrics.F1Score(), "one_hot", "shares"),
    (metrics.F1Score("micro", 0.4), "labels", "chances"),
    (metrics.FBetaScore("weighted", 2.0), "one_hot", "shares"),
    (metrics.IoU(4, [1], sparse_y_pred=False), "classes", "shares"),
    (metrics.MeanIoU(4, ignore_class=2, sparse_y_pred=False), "classes", "shares"),
    (metrics.MeanIoU(6), "classes", "chosen"),
    (metrics.OneHotIoU(4, [0, 3]), "one_hot", "shares"),
    (metrics.OneHotMeanIoU(4), "one_hot", "shares"),
    (metrics.PrecisionAtRecall(0.8), "labels", "chances"),
    (metrics.RecallAtPrecision(0.9, 20, class_id=1), "labels", "chances"),
    (metrics.SensitivityAtSpecificity(0.7, 1), "labels", "chances"),
    (metrics.SpecificityAtSensitivity(0.9, class_id=2), "one_hot", "shares"),
    (metrics.BinaryIoU([1], 0.4), "labels", "chances"),
]

weight_cases = [
    (constraints.NonNeg(), "values"),
    (constraints.MaxNorm(4.5), "values"),
    (constraints.MinMaxNorm(1.5, 2.0, 0.6, 1), "values"),
    (constraints.UnitNorm([0, 1]), "sounds"),
    (keras.regularizers.OrthogonalRegularizer(0.3), "values"),
    (keras.regularizers.OrthogonalRegularizer(mode="columns"), "values"),
]


def tensor(name: str) -> Any:
    return keras.ops.convert_to_tensor(arrays[name], "float32")


def case(one: Any, *names: str, **results: Any) -> dict[str, Any]:
    found = {name: stored(value) for name, value in results.items()}
    return {"object": keras.saving.serialize_keras_object(one), "arrays": names, **found}


def loss_case(loss: Any, true: str, predicted: str) -> dict[str, Any]:
    pair = tensor(true), tensor(predicted)
    each = loss.call(*pair)
    weights = tensor("weights")[:, None] if len(each.shape) == 2 else tensor("weights")
    return case(loss, true, predicted, each=each, plain=loss(*pair), weighted=loss(*pair, weights))


def metric_case(metric: Any, true: str, predicted: str) -> dict[str, Any]:
    results = {}
    # This one wants a weight for each unit.
    is_by_unit = isinstance(metric, metrics.BinaryIoU)
    weights = np.repeat(arrays["weights"], 4 if is_by_unit else 1)
    for name, given in {"plain": None, "weighted": weights}.items():
        metric.reset_state()
        metric.update_state(tensor(true), tensor(predicted), given)
        results[name] = np.mean(metric.result())
    return case(metric, true, predicted, **results)


recorded = {
    "keras": keras.__version__,
    "arrays": {name: stored(array) for name, array in arrays.items()},
    "losses": [loss_case(*one) for one in loss_cases],
    "metrics": [metric_case(*one) for one in metric_cases],
    "weights": [case(one, name, plain=one(tensor(name))) for one, name in weight_cases],
}
Path(sys.argv[1]).write_text(json.dumps(recorded, separators=(",", ":")) + "\n")
