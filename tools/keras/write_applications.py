"""Writes Keras's applications with random weights, for read_applications.R to check.

    python write_applications.py FOLDER [CASE]...
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

# JAX would compile for the shape of each weight.
os.environ["KERAS_BACKEND"] = "numpy"

import h5py  # noqa: E402
import keras  # noqa: E402
import numpy as np  # noqa: E402
from keras.src.legacy.saving import legacy_h5_format  # noqa: E402

ANY_SIZE = {"include_top": False, "input_shape": (None, None, 3)}

# Keras's function, minnow's, the size of the images, and the arguments. Odd sizes pad otherwise.
CASES: dict[str, tuple[str, str, tuple[int, int], dict[str, Any]]] = {
    "vgg16": ("VGG16", "vgg16", (32, 32), {}),
    "vgg19": ("VGG19", "vgg19", (32, 40), {**ANY_SIZE, "pooling": "max"}),
    "resnet50": ("ResNet50", "resnet50", (33, 40), {}),
    "resnet101": ("ResNet101", "resnet101", (32, 32), {**ANY_SIZE, "pooling": "avg"}),
    "resnet152": ("ResNet152", "resnet152", (32, 32), ANY_SIZE),
    "inception_v3": ("InceptionV3", "inception_v3", (75, 107), {}),
    "xception": ("Xception", "xception", (71, 80), {}),
    "mobilenet": ("MobileNet", "mobilenet", (33, 64), {}),
    "mobilenet_thin": (
        "MobileNet", "mobilenet", (32, 40), {**ANY_SIZE, "alpha": 0.25, "depth_multiplier": 2},
    ),
    "mobilenet_v2": ("MobileNetV2", "mobilenet_v2", (33, 40), {}),
    "mobilenet_v2_thin": (
        "MobileNetV2", "mobilenet_v2", (33, 40), {**ANY_SIZE, "alpha": 0.35, "pooling": "avg"},
    ),
    "mobilenet_v2_wide": ("MobileNetV2", "mobilenet_v2", (32, 32), {**ANY_SIZE, "alpha": 1.3}),
    "efficientnet_b0": ("EfficientNetB0", "efficientnet_b0", (33, 40), {}),
    "efficientnet_b3": (
        "EfficientNetB3", "efficientnet_b3", (33, 40), {**ANY_SIZE, "pooling": "max"},
    ),
}


def randomize(model: Any, rng: np.random.Generator) -> None:
    for weight in model.weights:
        shape = weight.shape
        if len(shape) > 1:
            is_depthwise = "depthwise" in weight.path or "dw" in weight.path.split("/")[0]
            inputs = np.prod(shape[:2] if is_depthwise else shape[:-1])
            weight.assign(rng.standard_normal(shape, np.float32) * np.float32(1.2 / inputs**0.5))
        elif weight.name in ("gamma", "moving_variance", "variance"):
            weight.assign(rng.uniform(0.6, 1.4, shape))
        elif shape:
            weight.assign(rng.normal(0, 0.1, shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def settle_statistics(model: Any, images: Any) -> None:
    """Without about the right statistics, a deep network gives all images the same result."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.05
    if norms:
        model(images, training=True)


def write_case(folder: Path, case: str) -> None:
    function, ours, size, given = CASES[case]
    keras.backend.clear_session()
    arguments = {"input_shape": (*size, 3), "classes": 7, "classifier_activation": None, **given}
    model = getattr(keras.applications, function)(weights=None, **arguments)
    rng = np.random.default_rng(1)
    randomize(model, rng)
    pixels = rng.uniform(0, 255, (2, *size, 3))
    pixels[1] = np.sort(pixels[1], axis=0)
    module = sys.modules[getattr(keras.applications, function).__module__]
    images = module.preprocess_input(pixels.astype(np.float32))
    settle_statistics(model, images)
    outputs = model.predict(images, verbose=0)
    model.save_weights(folder / f"{case}.weights.h5")
    # The layout of the published files.
    with h5py.File(folder / f"{case}.h5", "w") as file:
        legacy_h5_format.save_weights_to_hdf5_group(file, model)
    record = {
        "maker": f"application_{ours}", "arguments": arguments, "name": model.name,
        "layers": [layer.name for layer in model.layers], "pixels": pixels.tolist(),
        "outputs": outputs.tolist(),
    }
    (folder / f"{case}.json").write_text(json.dumps(record))


for name in sys.argv[2:] or CASES:
    write_case(Path(sys.argv[1]), name)
