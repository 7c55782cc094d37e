"""Writes small files in the formats of Keras's data sets, and records what Keras reads from them.

    KERAS_BACKEND=jax python record_texts.py tests/testthat/fixtures/texts

The published files come from Python 2, so `reuters.npz` is kept as Python 2.7 with NumPy 1.16 wrote
it, by `numpy.savez()` on the training texts and labels of `imdb.npz`.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
from keras.src import datasets
from keras.src.legacy.preprocessing import sequence, text

folder = Path(sys.argv[1])
random = np.random.default_rng(1)
TEXTS = ["The cat, the CAT!", "", "A dog's d\u00c9j\u00e0-vu\tand the [cat]", "dog  a\\b ^ a"]


def reviews(lengths: list[int]) -> Any:
    # Pickles hold numbers in one, two or four bytes, and append a thousand at a time.
    ranks = [1, 2, 5, 40, 101, 255, 256, 25_000, 65_536, 88_586]
    return np.array([random.choice(ranks, size).tolist() for size in lengths], dtype=object)


def loaded(name: str, **arguments: Any) -> dict[str, Any]:
    module = getattr(datasets, name)
    with mock.patch.object(module, "get_file", return_value=folder / f"{name}.npz"):
        sides = module.load_data(**arguments)
    values = [part.tolist() for side in sides for part in side]
    return {"name": name, "arguments": arguments, "values": values}


def tokenized(**arguments: Any) -> dict[str, Any]:
    tokenizer = text.Tokenizer(**arguments)
    tokenizer.fit_on_texts(TEXTS[:2])
    tokenizer.fit_on_texts(TEXTS[2:])
    texts = [*TEXTS, "the bird"]
    modes = ["binary", "count", "tfidf", "freq"]
    return {
        "arguments": arguments,
        "json": tokenizer.to_json(),
        "pickles": [pickle.dumps(tokenizer, protocol).hex() for protocol in (2, 5)],
        "sequences": tokenizer.texts_to_sequences(texts),
        "matrices": {mode: tokenizer.texts_to_matrix(texts, mode).tolist() for mode in modes},
    }


def windows(**arguments: Any) -> dict[str, Any]:
    series = np.arange(20) ** 2
    x, y = sequence.TimeseriesGenerator(series, -series, **arguments)[0]
    return {"arguments": arguments, "x": x.tolist(), "y": y.tolist()}


np.savez_compressed(
    folder / "imdb.npz",
    x_train=reviews([3, 1, 1001, 7, 5, 2, 9]),
    y_train=np.arange(7),
    x_test=reviews([4, 6, 2, 8, 3]),
    y_test=np.arange(5),
)
np.savez_compressed(
    folder / "california_housing.npz",
    x=np.arange(1204, dtype="float32").reshape(602, 2) % 7 / 2,
    y=np.arange(602, dtype="float32"),
)
image = np.arange(35, dtype="float32").reshape(5, 7, 1) ** 2
results = {
    "datasets": [
        loaded("imdb"),
        loaded("imdb", num_words=300, skip_top=5, maxlen=8, seed=2**31 - 1),
        loaded("reuters", maxlen=10, test_split=0.4),
        loaded("reuters", num_words=256, start_char=None, oov_char=None, index_from=0, maxlen=9),
        loaded("california_housing", version="small", seed=0),
    ],
    "texts": TEXTS,
    "tokenizers": [
        tokenized(),
        tokenized(num_words=4, oov_token="<?>"),
        tokenized(char_level=True, num_words=6),
        tokenized(filters="]^\\", lower=False, split=", "),
    ],
    "md5": text.hashing_trick(TEXTS[2], 1000, "md5"),
    "sampling_table": sequence.make_sampling_table(5, 0.2).tolist(),
    "couples": sequence.skipgrams([3, 0, 1, 2, 4], 5, 2, 0, shuffle=False)[0],
    "windows": [
        windows(length=3),
        windows(length=5, sampling_rate=2, stride=3, start_index=1, end_index=15, reverse=True),
    ],
    "resized": {
        method: keras.preprocessing.image.smart_resize(image, (4, 3), method).tolist()
        for method in ("bilinear", "nearest")
    },
}
(folder / "results.json").write_text(json.dumps(results, separators=(",", ":")) + "\n")
