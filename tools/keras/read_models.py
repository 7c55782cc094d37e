"""Checks that Keras predicts and trains on as minnow does, from the files of write_models.R.

    python read_models.py FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np


def as_input(values: list[Any]) -> Any:
    if isinstance(values[0], str):
        return keras.ops.convert_to_tensor([[text] for text in values], "string")
    return np.array(values, "float32")


folder = Path(sys.argv[1])
worst = 0.0
for name, result in json.loads((folder / "results.json").read_text()).items():
    x = [as_input(one) for one in result["x"]]
    inputs = x if len(x) > 1 else x[0]
    model = keras.saving.load_model(folder / f"{name}.keras")
    got = {"model": model.predict(inputs, verbose=0)}
    y = keras.tree.map_structure(lambda output: np.array([[0.0], [1], [1]]), got["model"])
    model.fit(inputs, y, verbose=0)
    got["after"] = model.predict(inputs, verbose=0)
    model.load_weights(folder / f"{name}.weights.h5")
    got["weights"] = model.predict(inputs, verbose=0)
    if (older := folder / f"{name}.h5").exists():
        got["older format"] = keras.saving.load_model(older).predict(inputs, verbose=0)
    for stage, values in got.items():
        if isinstance(values, dict):
            values = np.array([values["q"], values["p"]])
        wanted = np.array(result["after" if stage == "after" else "before"])
        error = float(np.max(np.abs(values.ravel() - wanted) / (1 + np.abs(wanted))))
        worst = max(worst, error)
        print(f"{name}, {stage}: off by {error:.1e}")
sys.exit(not worst < 1e-4)
