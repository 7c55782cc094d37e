"""One table of the `tables` workload by boosted trees, on one thread. Prints a line of JSON.

    python peer_trees.py catboost|xgboost FILE

FILE is from tables.R: all rows of `x`, and `y` for the first ones, which train. CatBoost has its
defaults, and XGBoost is tuned. The clock starts after the imports.
"""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
import xgboost

TRIALS = 10


def fit_catboost(x: Any, y: Any, is_class: bool) -> Any:
    learner = catboost.CatBoostClassifier if is_class else catboost.CatBoostRegressor
    model = learner(thread_count=1, silent=True, allow_writing_files=False)
    return model.fit(x, y, cat_features=[name for name in x if x[name].dtype == "category"])


def fit_xgboost(x: Any, y: Any, is_class: bool) -> Any:
    """A random search on every fifth row of each class, and then its best setting on all rows."""
    learner = xgboost.XGBClassifier if is_class else xgboost.XGBRegressor
    places = pd.Series(y).groupby(y).cumcount().to_numpy() if is_class else np.arange(len(y))
    held_out = places % 5 == 4
    draw = random.Random(1)
    least, best = np.inf, {}
    for _ in range(TRIALS):
        setting: dict[str, Any] = {
            "learning_rate": 0.03 * 5 ** draw.random(),
            "max_depth": draw.randint(3, 8),
            "min_child_weight": 0.1 * 100 ** draw.random(),
            "subsample": draw.uniform(0.6, 1),
            "colsample_bytree": draw.uniform(0.4, 1),
            "enable_categorical": True,
            "n_jobs": 1,
        }
        trial = learner(**setting, n_estimators=1000, early_stopping_rounds=30)
        trial.fit(x[~held_out], y[~held_out], eval_set=[(x[held_out], y[held_out])], verbose=False)
        if trial.best_score < least:
            least, best = trial.best_score, {**setting, "n_estimators": trial.best_iteration + 1}
    return learner(**best).fit(x, y)


def as_column(values: list[Any]) -> Any:
    return pd.Categorical(values) if isinstance(values[0], str) else np.array(values, dtype=float)


def main() -> None:
    fit = {"catboost": fit_catboost, "xgboost": fit_xgboost}[sys.argv[1]]
    work = json.loads(Path(sys.argv[2]).read_text())
    x = pd.DataFrame({f"x{i}": as_column(values) for i, values in enumerate(work["x"].values())})
    y = np.array(work["y"])
    start = time.process_time()
    model = fit(x[: len(y)], y, work["is_class"])
    predicted = (model.predict_proba if work["is_class"] else model.predict)(x[len(y):])
    print(json.dumps({"cpu_s": time.process_time() - start, "predicted": predicted.tolist()}))


if __name__ == "__main__":
    main()
