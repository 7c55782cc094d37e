"""Records what single Keras layers give, for tests/testthat/test-keras-parity.R.

    python record_layers.py > tests/testthat/fixtures/keras-layers.json
"""

import json
from typing import Any

import keras
import numpy as np

IMAGE = (1, 4, 5, 2)

# The R function, the Keras class, the input's shape, and each set of arguments.
Case = tuple[str, Any, tuple[int, ...], list[dict[str, Any]]]

STEPPINGS: list[dict[str, Any]] = [
    {}, {"strides": 2}, {"strides": [3, 2]}, {"dilation_rate": 2},
    {"strides": 3, "output_padding": [1, 2]}, {"strides": 2, "output_padding": [0, 1]},
]

CASES: list[Case] = [
    ("layer_conv_2d_transpose", keras.layers.Conv2DTranspose, (1, 3, 2, 2), [
        {"filters": 1, "kernel_size": size, "padding": padding, **more}
        for size in ([3, 2], [1, 4])
        for padding in ("valid", "same")
        for more in STEPPINGS
    ]),
    ("layer_upsampling_2d", keras.layers.UpSampling2D, (1, 3, 2, 2), [
        {"size": [2, 3], "interpolation": name} for name in ("nearest", "bilinear")
    ]),
    ("layer_zero_padding_2d", keras.layers.ZeroPadding2D, (1, 2, 2, 1), [
        {"padding": [1, 2]}, {"padding": [[0, 1], [2, 0]]}
    ]),
    ("layer_global_max_pooling_2d", keras.layers.GlobalMaxPooling2D, IMAGE, [{"keepdims": True}]),
    ("layer_random_rotation", keras.layers.RandomRotation, IMAGE, [
        {"factor": [0.1, 0.1], "fill_mode": mode, "fill_value": 2, "interpolation": name}
        for mode in ("reflect", "wrap", "nearest", "constant") for name in ("bilinear", "nearest")
    ]),
    ("layer_random_zoom", keras.layers.RandomZoom, IMAGE, [
        {"height_factor": [0.4, 0.4]}, {"height_factor": [-0.3, -0.3], "width_factor": [0.9, 0.9]}
    ]),
    ("layer_random_translation", keras.layers.RandomTranslation, IMAGE, [
        {"height_factor": [0.3, 0.3], "width_factor": [-0.1, -0.1]}
    ]),
]


def stored(values: Any) -> dict[str, Any]:
    array = np.asarray(values, np.float64)
    return {"shape": array.shape, "values": array.round(5).ravel().tolist()}


def record(name: str, kind: Any, shape: tuple[int, ...], arguments: dict[str, Any]) -> str:
    generator = np.random.default_rng(1)
    x = generator.normal(size=shape).round(1)
    layer = kind(**arguments)
    layer(x)
    weights = [generator.normal(size=weight.shape).round(1) for weight in layer.get_weights()]
    layer.set_weights(weights)
    case = {"layer": name, "arguments": arguments, "x": stored(x), "y": stored(layer(x))}
    return json.dumps({**case, "weights": [stored(w) for w in weights]}, separators=(",", ":"))


lines = [record(name, kind, shape, one) for name, kind, shape, each in CASES for one in each]
print("[\n" + ",\n".join(lines) + "\n]")
