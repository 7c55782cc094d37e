"""Runs one workload with a peer, and prints a line of JSON.

    python peers.py PEER FOLDER

FOLDER holds settings.json, and unless that names a folder of photos, x (float32 rows) and y
(int32). The rate is that of the median epoch after the first, so a peer is not charged for
compiling, nor for filling a cache.
"""

import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Workload:
    x: Any
    y: Any
    batch_size: int
    epochs: int
    network: str = "dense"
    widths: list[int] = field(default_factory=list)
    folder: str = ""
    models: int = 1
    predicts: bool = False
    repeats: int = 1

    def layers(self) -> list[tuple[int, int]]:
        return list(zip(self.widths, self.widths[1:]))


# Trains, calls its second argument after each epoch, and returns the last epoch's accuracy.
Peer = Callable[[Workload, Callable[[], None]], float]


def read_workload(folder: Path) -> Workload:
    settings = json.loads((folder / "settings.json").read_text())
    if "folder" in settings:
        return Workload(list(Path(settings["folder"]).glob("*/*.jpg")), None, **settings)
    y = np.fromfile(folder / "y", np.int32)
    shape = {"cnn": (32, 32, 3), "resnet": (224, 224, 3)}.get(settings.get("network"), (-1,))
    return Workload(np.fromfile(folder / "x", np.float32).reshape(len(y), *shape), y, **settings)


def keras_network(work: Workload) -> Any:
    import keras
    from keras import layers

    keras.utils.set_random_seed(1)
    if work.network == "dense":
        stack = [keras.Input(work.widths[:1])]
        stack += [layers.Dense(units, "relu") for units in work.widths[1:-1]]
        stack.append(layers.Dense(work.widths[-1], "softmax"))
    elif work.network == "bilstm":
        stack = [keras.Input((100,), dtype="int32"), layers.Embedding(20000, 128)]
        stack += [layers.Bidirectional(layers.LSTM(64)), layers.Dense(1, "sigmoid")]
    else:
        stack = [keras.Input((32, 32, 3))]
        for filters in (32, 32, 64):
            stack += [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
        stack += [layers.Flatten(), layers.Dense(128, "relu"), layers.Dense(1, "sigmoid")]
    model = keras.Sequential(stack)
    loss = "sparse_categorical" if work.network == "dense" else "binary"
    # Keras's own remedy for the cost of each step.
    model.compile("adam", loss + "_crossentropy", metrics=["accuracy"], steps_per_execution=32)
    return model


def cached_photos(work: Workload) -> Any:
    """The fastest way in Keras. It is spared the shear."""
    import keras
    import tensorflow as tf

    photos = keras.utils.image_dataset_from_directory(
        work.folder, label_mode="binary", batch_size=None, image_size=(32, 32), shuffle=False
    )
    change = keras.Sequential([
        keras.layers.Rescaling(1 / 255),
        keras.layers.RandomFlip("horizontal"),
        keras.layers.RandomZoom(0.2),
    ])
    batches = photos.cache().shuffle(len(work.x)).batch(work.batch_size)
    changed = batches.map(lambda x, y: (change(x, training=True), y), tf.data.AUTOTUNE)
    return changed.prefetch(tf.data.AUTOTUNE)


def train_generator(work: Workload, epoch_done: Callable[[], None]) -> float:
    """What keras 2 scripts do."""
    from keras.src.legacy.preprocessing.image import ImageDataGenerator

    changes = ImageDataGenerator(
        rescale=1 / 255, shear_range=0.2, zoom_range=0.2, horizontal_flip=True
    )
    photos = changes.flow_from_directory(work.folder, (32, 32), class_mode="binary")
    return fit_keras(work, epoch_done, photos)


def train_keras(work: Workload, epoch_done: Callable[[], None]) -> float:
    if work.folder:
        return fit_keras(work, epoch_done, cached_photos(work))
    return fit_keras(work, epoch_done, work.x, work.y, work.batch_size)


def fit_keras(work: Workload, epoch_done: Callable[[], None], *data: Any) -> float:
    import keras

    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epoch_done())
    history = keras_network(work).fit(*data, epochs=work.epochs, verbose=0, callbacks=[clock])
    return float(history.history["accuracy"][-1])


def torch_network(work: Workload) -> Any:
    import torch
    from torch import nn

    if work.network == "dense":
        stack = [part for size in work.layers() for part in (nn.Linear(*size), nn.ReLU())][:-1]
        return nn.Sequential(*stack)
    if work.network == "bilstm":
        parts = nn.ModuleList([
            nn.Embedding(20000, 128), nn.LSTM(128, 64, batch_first=True, bidirectional=True),
            nn.Linear(128, 1),
        ])
        # Keras's first weights, so that the two learn alike.
        nn.init.uniform_(parts[0].weight, -0.05, 0.05)
        parts.forward = lambda x: parts[2](torch.hstack(tuple(parts[1](parts[0](x.long()))[1][0])))
        return parts
    stack = []
    for channels, filters in ((3, 32), (32, 32), (32, 64)):
        stack += [nn.Conv2d(channels, filters, 3), nn.ReLU(), nn.MaxPool2d(2)]
    stack += [nn.Flatten(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1)]
    return nn.Sequential(*stack).to(memory_format=torch.channels_last)


def train_torch(work: Workload, epoch_done: Callable[[], None]) -> float:
    """A bare loop with fused Adam and no data loader."""
    import torch

    torch.manual_seed(1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, y = torch.as_tensor(work.x).to(device), torch.as_tensor(work.y).long().to(device)
    model = torch_network(work).to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    accuracy = 0.0
    for _ in range(work.epochs):
        hits = 0
        for rows in torch.randperm(len(x), device=device).split(work.batch_size):
            optimizer.zero_grad()
            batch, labels = x[rows], y[rows]
            logits = model(batch.permute(0, 3, 1, 2) if work.network == "cnn" else batch)
            if work.network == "dense":
                torch.nn.functional.cross_entropy(logits, labels).backward()
                hits += (logits.argmax(1) == labels).sum()
            else:
                torch.nn.BCEWithLogitsLoss()(logits[:, 0], labels.float()).backward()
                hits += ((logits[:, 0] > 0) == labels).sum()
            optimizer.step()
        accuracy = float(hits) / len(x)
        epoch_done()
    return accuracy


def train_jax_scan(work: Workload, epoch_done: Callable[[], None]) -> float:
    """Each epoch is one compiled scan, with vmap over the models: the fastest way in Python."""
    import jax
    import jax.numpy as jnp

    x, y = jnp.asarray(work.x), jnp.asarray(work.y)

    def loss_and_hits(weights: Any, rows: Any) -> tuple[Any, Any]:
        values = x[rows]
        for kernel, bias in weights[:-1]:
            values = jax.nn.relu(values @ kernel + bias)
        logits = values @ weights[-1][0] + weights[-1][1]
        chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), y[rows, None], 1)
        return -chosen.mean(), (logits.argmax(1) == y[rows]).mean()

    def adam_step(state: Any, rows: Any) -> tuple[Any, Any]:
        weights, means, squares, count, base_rate = state
        gradients, hits = jax.grad(loss_and_hits, has_aux=True)(weights, rows)
        means = jax.tree.map(lambda m, g: m + 0.1 * (g - m), means, gradients)
        squares = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), squares, gradients)
        rate = base_rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-7), weights, means, squares
        )
        return (weights, means, squares, count + 1, base_rate), hits

    def first_state(key: Any, rate: Any) -> Any:
        draw = jax.nn.initializers.glorot_uniform()
        first = [
            (draw(jax.random.fold_in(key, place), size), jnp.zeros(size[1]))
            for place, size in enumerate(work.layers())
        ]
        zeros = jax.tree.map(jnp.zeros_like, first)
        return (first, zeros, zeros, jnp.float32(1), rate)

    def one_epoch(state: Any, batches: Any) -> Any:
        return jax.lax.scan(adam_step, state, batches)

    keys = jax.random.split(jax.random.key(1), work.models)
    rates = jnp.logspace(-3, -2, work.models)
    if work.models == 1:
        state, run_epoch = first_state(keys[0], rates[0]), jax.jit(one_epoch)
    else:
        # The models share one order of the rows, which spares this peer a gather for each.
        state = jax.vmap(first_state)(keys, rates)
        run_epoch = jax.jit(jax.vmap(one_epoch, in_axes=(0, None)))
    generator = np.random.default_rng(1)
    # A scan needs batches of one size, so it is spared the last, short one.
    used = len(x) - len(x) % work.batch_size
    accuracy = 0.0
    for _ in range(work.epochs):
        batches = generator.permutation(len(x))[:used].reshape(-1, work.batch_size)
        state, hits = run_epoch(state, batches)
        accuracy = float(np.mean(np.asarray(hits)))
        epoch_done()
    return accuracy


def predict_resnet(work: Workload, epoch_done: Callable[[], None]) -> float:
    """Channels last, with each normalisation folded into its convolution."""
    import timm
    import torch
    from torch.fx.experimental.optimization import fuse

    model = fuse(timm.create_model("resnet18").eval()).to(memory_format=torch.channels_last)
    batches = torch.as_tensor(work.x).permute(0, 3, 1, 2).split(work.batch_size)
    with torch.inference_mode():
        for _ in range(work.epochs):
            for batch in batches:
                model(batch)
            epoch_done()
    return 0


def multiply(work: Workload, epoch_done: Callable[[], None], by_onednn: bool = False) -> float:
    """NumPy's wheels multiply through OpenBLAS."""
    x, product = work.x, np.matmul
    if by_onednn:
        import torch

        x, product = torch.as_tensor(x).to_mkldnn(), torch.nn.functional.linear
    other = x * 0.5
    for _ in range(work.epochs):
        for _ in range(work.repeats):
            product(x, other)
        epoch_done()
    return 0


def device_used(peer: str) -> str:
    """Both frameworks fall back to the CPU without a word."""
    if peer == "torch":
        return "gpu" if sys.modules["torch"].cuda.is_available() else "cpu"
    return str(sys.modules["jax"].default_backend()) if peer == "jax-scan" else "its default"


def main() -> None:
    name, folder = sys.argv[1:]
    if name.startswith(("keras-", "generator-")):
        name, os.environ["KERAS_BACKEND"] = name.split("-")
    work = read_workload(Path(folder))
    peers: dict[str, Peer] = {
        "keras": train_keras, "generator": train_generator, "jax-scan": train_jax_scan,
        "torch": predict_resnet if work.predicts else train_torch,
        "openblas": multiply, "onednn": partial(multiply, by_onednn=True),
    }
    ends: list[float] = []
    accuracy = peers[name](work, lambda: ends.append(time.perf_counter()))
    seconds = statistics.median(later - earlier for earlier, later in zip(ends, ends[1:]))
    print(json.dumps({
        "samples_per_s": round(work.models * len(work.x) / seconds, 1),
        "device": device_used(name),
        "accuracy": round(accuracy, 4),
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }))


if __name__ == "__main__":
    main()
