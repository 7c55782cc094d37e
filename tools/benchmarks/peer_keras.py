"""The workloads in Keras, on the back end that KERAS_BACKEND names."""

from typing import Any

import keras
from keras import layers

from workload import Call, EpochDone, Outcome, Workload


def encoder() -> Any:
    tokens = keras.Input((128,), dtype="int32")
    x = layers.Embedding(20000, 64)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(256, "relu")(x)))
    return keras.Model(tokens, layers.GlobalAveragePooling1D()(x))


def network(work: Workload) -> Any:
    keras.utils.set_random_seed(1)
    if work.network == "dense":
        stack = [keras.Input(work.widths[:1])]
        stack += [layers.Dense(units, "relu") for units in work.widths[1:-1]]
        stack.append(layers.Dense(work.widths[-1], "softmax"))
    elif work.network == "bilstm":
        stack = [keras.Input((100,), dtype="int32"), layers.Embedding(20000, 128)]
        stack += [layers.Bidirectional(layers.LSTM(64)), layers.Dense(1, "sigmoid")]
    elif work.network == "transformer":
        stack = [encoder(), layers.Dense(1, "sigmoid")]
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


def train_generator(work: Workload) -> Call:
    """What keras 2 scripts do."""
    from keras.src.legacy.preprocessing.image import ImageDataGenerator

    changes = ImageDataGenerator(
        rescale=1 / 255, shear_range=0.2, zoom_range=0.2, horizontal_flip=True
    )
    photos = changes.flow_from_directory(work.folder, (32, 32), class_mode="binary")
    return fit(work, photos)


def train(work: Workload) -> Call:
    if work.folder:
        return fit(work, cached_photos(work))
    return fit(work, work.x, work.y, work.batch_size)


def fit(work: Workload, *data: Any) -> Call:
    def call(epoch_done: EpochDone) -> Outcome:
        clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epoch_done())
        scores = network(work).fit(*data, epochs=work.epochs, verbose=0, callbacks=[clock]).history
        return Outcome("unknown", float(scores["accuracy"][-1]), float(scores["loss"][-1]))

    return call
