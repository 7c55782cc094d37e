"""Records graphs that have operations among their layers, for test-keras-operations.R.

    python record_operations.py > tests/testthat/fixtures/keras-operations.json
"""

import json
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops


def attention(x: Any) -> Any:
    kept = ops.greater(x[:, :, 0], -1)[:, None, :]
    return x + layers.MultiHeadAttention(1, 2)(x, x, attention_mask=kept)


def halves(x: Any) -> Any:
    first, second = ops.split(x, 2, axis=-1)
    return ops.concatenate([first * second, *ops.split(x, [1], axis=2)], axis=-1)


GRAPHS: dict[str, Callable[[Any], Any]] = {
    "arithmetic": lambda x: 1 - layers.ReLU(6.0)(x + 3.0) * (1 / 6) * layers.Dense(4)(-x) ** 2,
    "arrays": lambda x: (x - np.array([1, 2, 3, 4])) @ np.arange(8.0).reshape(4, 2),
    "reductions": lambda x: ops.expand_dims(ops.sum(x, (1, 2)), -1) * ops.mean(x, 1),
    "items": lambda x: x[:, 0, 1:] + x[..., -1][:, ::-1] + x[:, 1:2, :-1][:, 0],
    "axes": lambda x: ops.pad(
        ops.reshape(ops.transpose(ops.softmax(x, 1), (0, 2, 1)), (-1, 2, 6)),
        ((0, 0), (1, 0), (0, 2)),
    ),
    "choices": lambda x: ops.where(x > 0, ops.clip(x, 0.2, 1), ops.cast(ops.gelu(x) * 9, "int32")),
    "einsum": lambda x: ops.einsum("bsd,btd->bst", x, ops.tanh(x)),
    "halves": halves,
    "attention": attention,
}


def plain(array: Any) -> dict[str, Any]:
    values = np.asarray(array, float)
    return {"shape": values.shape, "values": values.ravel().round(6).tolist()}


keras.utils.set_random_seed(1)
values = np.random.default_rng(1).normal(size=(2, 3, 4)).round(1).astype("float32")
recorded = {}
for name, graph in GRAPHS.items():
    source = keras.Input((3, 4))
    model = keras.Model(source, graph(source))
    recorded[name] = {
        "model": keras.saving.serialize_keras_object(model),
        "weights": [plain(weight) for weight in model.get_weights()],
        "x": plain(values),
        "y": plain(model(values)),
    }
print(json.dumps(recorded, separators=(",", ":")))
