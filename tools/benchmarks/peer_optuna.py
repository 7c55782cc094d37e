"""The `search` workload by Optuna, with Hyperband pruning, over PyTorch. Prints a line of JSON.

    python peer_optuna.py FILE

FILE is from search.R. The clock starts after the imports and a first step.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna
import torch
from torch import nn

Settings = dict[str, Any]


class Search:
    def __init__(self, path: Path) -> None:
        self.work = json.loads(path.read_text())
        self.classes = self.work["classes"]
        self.x = torch.tensor(self.work["x"], dtype=torch.float32)
        self.y = torch.tensor(self.work["y"], dtype=torch.long if self.classes else torch.float32)
        self.training, self.validation, self.test = (
            torch.tensor(self.work["rows"][part]) - 1 for part in ("training", "validation", "test")
        )
        self.epochs_run = 0

    def build(self, settings: Settings) -> nn.Module:
        layers: list[nn.Module] = []
        width = self.x.shape[1]
        for _ in range(settings["depth"]):
            dense = nn.Linear(width, settings["units"])
            layers += [dense, nn.ReLU(), nn.Dropout(settings["dropout"])]
            width = settings["units"]
        layers.append(nn.Linear(width, self.classes or 1))
        return nn.Sequential(*layers, *([] if self.classes else [nn.Flatten(0)]))

    def train(self, settings: Settings, rows: torch.Tensor) -> Iterator[nn.Module]:
        """Yields the model after each epoch."""
        model = self.build(settings)
        optimizer = torch.optim.Adam(model.parameters(), settings["rate"], fused=True)
        loss = nn.CrossEntropyLoss() if self.classes else nn.MSELoss()
        size = self.work["batch_size"]
        for _ in range(self.work["epochs"]):
            model.train()
            order = rows[torch.randperm(len(rows))]
            for x, y in zip(self.x[order].split(size), self.y[order].split(size)):
                optimizer.zero_grad()
                loss(model(x), y).backward()
                optimizer.step()
            yield model

    def error(self, model: nn.Module, rows: torch.Tensor) -> float:
        """The share of wrong classes, or the root of the mean squared error."""
        with torch.no_grad():
            predicted = model.eval()(self.x[rows])
        if self.classes:
            return float((predicted.argmax(1) != self.y[rows]).float().mean())
        return float((predicted - self.y[rows]).square().mean().sqrt())

    def objective(self, trial: optuna.Trial) -> float:
        settings: Settings = {}
        for name, span in self.work["space"].items():
            suggest: Any = trial.suggest_int if span["is_integer"] else trial.suggest_float
            settings[name] = suggest(name, span["lower"], span["upper"], log=span["log"])
        for epoch, model in enumerate(self.train(settings, self.training), 1):
            self.epochs_run += 1
            error = self.error(model, self.validation)
            trial.report(error, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned()
        return error

    def best_model(self) -> nn.Module:
        """As in minnow, the best candidate is trained again on all the search's rows."""
        torch.manual_seed(self.work["seed"])
        study = optuna.create_study(
            # Hyperband deals out the trials by a hash of this name.
            study_name="search",
            sampler=optuna.samplers.TPESampler(seed=self.work["seed"]),
            pruner=optuna.pruners.HyperbandPruner(self.work["min_epochs"], self.work["epochs"], 3),
        )
        study.optimize(self.objective, self.work["candidates"])
        *_, model = self.train(study.best_params, torch.cat([self.training, self.validation]))
        return model


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Networks this small gain nothing from a second thread, which would count against them.
    torch.set_num_threads(1)
    search = Search(Path(sys.argv[1]))
    next(search.train({"units": 8, "depth": 1, "rate": 0.01, "dropout": 0.1}, search.training))
    start, cpu_start = time.perf_counter(), time.process_time()
    model = search.best_model()
    figures = {"seconds": time.perf_counter() - start, "cpu_s": time.process_time() - cpu_start}
    error = search.error(model, search.test)
    print(json.dumps({**figures, "epochs": search.epochs_run, "error": error}))


if __name__ == "__main__":
    main()
