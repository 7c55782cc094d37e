"""Saves small models as Keras does, with their predictions, for tests/testthat/test-keras-files.R.

    python record_models.py tests/testthat/fixtures/keras

With TF_USE_LEGACY_KERAS=1 and the tf_keras package, it saves keras 2's files.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

OLD = os.environ.get("TF_USE_LEGACY_KERAS") == "1"
keras: Any = __import__("tf_keras" if OLD else "keras")
layers = keras.layers
generator = np.random.default_rng(1)


def noise(*shape: int) -> Any:
    return generator.normal(size=shape).round(2)


def dense() -> tuple[Any, list[Any], Any]:
    x = noise(6, 4)
    standardize = layers.Normalization()
    standardize.adapt(x)
    model = keras.Sequential([
        keras.Input((4,)), standardize,
        layers.Dense(5, "relu", kernel_regularizer=keras.regularizers.L2(0.01)),
        layers.BatchNormalization(), layers.LeakyReLU(), layers.Dense(3), layers.Softmax(),
    ])
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    return model, [x], np.arange(6) % 3


def convolutional() -> tuple[Any, list[Any], Any]:
    inner = keras.Input((None, None, 2))
    block = layers.BatchNormalization()(layers.Conv2D(2, 3, padding="same")(inner))
    block = layers.BatchNormalization()(layers.Conv2DTranspose(2, (1, 1))(block))
    base = keras.Model(inner, layers.ReLU(2.0)(layers.Add()([block, inner])))
    image = keras.Input((7, 6, 2))
    x = layers.Conv2D(3, (2, 3), strides=2)(layers.ZeroPadding2D(1)(base(image)))
    model = keras.Model(image, layers.Dense(1)(layers.Flatten()(layers.MaxPooling2D()(x))))
    model.compile(keras.optimizers.RMSprop(0.01, momentum=0.5), keras.losses.Huber(0.5))
    return model, [noise(3, 7, 6, 2)], noise(3, 1)


def recurrent() -> tuple[Any, list[Any], Any]:
    tokens, numbers = keras.Input((None,), dtype="int32"), keras.Input((2,))
    x = layers.Embedding(9, 3, mask_zero=True)(tokens)
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    x = layers.GlobalMaxPooling1D()(layers.GRU(2, return_sequences=True)(x))
    shared = layers.Dense(2, "tanh")
    x = layers.Concatenate()([x, shared(shared(numbers))])
    model = keras.Model([tokens, numbers], layers.Dense(1, "sigmoid")(x))
    model.compile(keras.optimizers.SGD(0.1, 0.9), "binary_crossentropy", metrics=["accuracy"])
    return model, [np.array([[1, 2, 0, 0], [0, 5, 8, 3]]), noise(2, 2)], np.array([[0], [1]])


def named() -> Any:
    """Its inputs and outputs are declared out of the order of their names."""
    z, a = keras.Input((2,), name="z"), keras.Input((2,), name="a")
    base = keras.Model({"z": z, "a": a}, {"y": layers.Dense(2)(z), "b": layers.Dense(2)(a)})
    base.compile("adam", {"y": "mse", "b": "mse"})
    base.fit({"z": noise(2, 2), "a": noise(2, 2)}, {"y": noise(2, 2), "b": noise(2, 2)}, verbose=0)
    x = keras.Input((2,))
    both = base({"a": layers.Activation("tanh")(x), "z": x})
    return keras.Model(x, {"q": layers.Dense(1)(both["y"]), "p": layers.Dense(1)(both["b"])})


def record_special_cases() -> None:
    keras.Sequential([keras.Input((2,)), layers.GaussianNoise(0.1)]).save(folder / "noise.keras")
    words = layers.TextVectorization(output_sequence_length=3)
    words.adapt(["b a b", "caf\u00e9"])
    keras.Sequential([keras.Input((1,), dtype="string"), words]).save(folder / "text.keras")
    x = keras.Input((2,))
    keras.Model(x, layers.Dense(1)(x) + 1.0).save(folder / "constant.keras")
    own_mask = layers.GRU(1)(layers.Embedding(3, 1)(x), mask=keras.ops.not_equal(x, 0))
    keras.Model(x, own_mask).save(folder / "own-mask.keras")
    masked = layers.GRU(1)(layers.Embedding(3, 1, mask_zero=True)(x))
    model, rows = keras.Model(x, masked), np.array([[1.0, 0], [2, 1]])
    model.save(folder / "masked.h5")
    special = {"masked": {"x": [stored(rows)], "y": stored(model.predict(rows, verbose=0))}}
    keras.Model(x, layers.Dense(1, name="entr\u00e9e")(x)).save(folder / "accent.h5")
    model = named()
    model.save(folder / "named.keras")
    model.save_weights(folder / "named.weights.h5")
    special["named"] = {key: stored(y) for key, y in model.predict(rows, verbose=0).items()}
    special["named"] = {"x": [stored(rows)], **special["named"]}
    (folder / "results-special.json").write_text(json.dumps(special))


def stored(values: Any) -> dict[str, Any]:
    array = np.asarray(values, np.float64)
    return {"shape": array.shape, "values": array.round(7).ravel().tolist()}


folder = Path(sys.argv[1])
keras.utils.set_random_seed(1)
results = {}
for make in (dense, convolutional, recurrent):
    name = make.__name__
    model, x, y = make()
    model.fit(x, y, epochs=3, verbose=0)
    model.save(str(folder / (name + ("-keras2.h5" if OLD else ".keras"))))
    if name == "convolutional" and not OLD:
        model.save(folder / f"{name}.h5", include_optimizer=False)
        model.save_weights(folder / f"{name}.weights.h5")
    before = model.predict(x, verbose=0)
    model.fit(x, y, verbose=0)
    results[name] = {
        "x": [stored(one) for one in x], "y": stored(y), "before": stored(before),
        "after": stored(model.predict(x, verbose=0)),
    }
if not OLD:
    record_special_cases()
(folder / ("results-keras2.json" if OLD else "results.json")).write_text(json.dumps(results))
