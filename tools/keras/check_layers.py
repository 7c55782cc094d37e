"""Compares Keras's outputs with those from check_layers.R, and saves each model for the way back.

    python check_layers.py FOLDER
"""

import importlib.util
import json
import logging
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np

folder = Path(sys.argv[1])
generator = np.random.default_rng(1)
logging.disable(logging.WARNING)  # that .h5 is a legacy format


def as_input(values: list[Any]) -> Any:
    if isinstance(values[0], str):
        return np.array(values, object).reshape(-1, 1)
    return np.array(values, "float32")


def results_of(model: Any, case: dict[str, Any]) -> list[Any]:
    x = [as_input(one) for one in case["x"]]
    weights = model.get_weights()
    results = []
    for training in [False, True] if case["training"] else [False]:
        results += keras.tree.flatten(model(x if len(x) > 1 else x[0], training=training))
    model.set_weights(weights)
    return [keras.ops.convert_to_numpy(y).astype(float) for y in results]


def check(name: str, case: dict[str, Any]) -> None:
    stem = folder / name.replace("/", "-")
    model = keras.saving.load_model(f"{stem}.keras")
    for got, wanted in zip(results_of(model, case), case["results"], strict=True):
        values = np.reshape(wanted["values"], wanted["shape"])
        np.testing.assert_allclose(got, values, 2e-4, 2e-4)
        assert got.shape == values.shape, f"the shape is {got.shape}"
    model.set_weights(
        [np.round(w + generator.uniform(-0.2, 0.2, w.shape), 2) for w in model.get_weights()]
    )
    for ending in ["keras", "h5"] if case["old"] else ["keras"]:
        model.save(f"{stem}-keras.{ending}")
    results = [{"shape": y.shape, "values": y.ravel().tolist()} for y in results_of(model, case)]
    Path(f"{stem}-keras.json").write_text(json.dumps(results))


returned = []
failures = 0
for name, case in json.loads((folder / "cases.json").read_text()).items():
    if case["needs"] and not importlib.util.find_spec(case["needs"]):
        print(f"{name}: not checked, since it needs {case['needs']}")
        failures += 1
        continue
    try:
        check(name, case)
        returned.append(name)
    except Exception as error:  # One run shows them all.
        print(f"{name}: {repr(error)[-600:]}")
        failures += 1
(folder / "returned.txt").write_text("".join(f"{name}\n" for name in returned))
print(f"{len(returned)} of {len(returned) + failures} cases passed in Keras.")
sys.exit(failures > 0)
