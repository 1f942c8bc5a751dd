"""Write the keras_*.onnx files beside this one. It needs keras, tensorflow and tf2onnx."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

HERE = Path(__file__).parent


def classic():
    return [
        layers.Rescaling(2.0, offset=-1.0),
        layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(),
        layers.MaxPooling2D(3, 2, padding="same"),
        layers.Conv2D(5, 3, strides=2, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.Flatten(), layers.Dropout(0.5),
        layers.Dense(6), layers.BatchNormalization(), layers.ReLU(),
        layers.Dense(3, activation="softmax"),
    ]  # fmt: skip


def pooled():
    return [
        layers.ZeroPadding2D(((1, 0), (0, 2))), layers.Conv2D(4, 3, activation="relu"),
        layers.ZeroPadding2D(1), layers.MaxPooling2D(3, 2),
        layers.Conv2D(4, 2, padding="same", use_bias=False), layers.AveragePooling2D(2),
        layers.GlobalAveragePooling2D(), layers.Dense(3),
    ]  # fmt: skip


def grey():
    return [
        layers.Reshape((8, 9, 1)), layers.Conv2D(4, 3, activation="relu"),
        layers.GlobalMaxPooling2D(), layers.Dense(3),
    ]  # fmt: skip


def mlp():
    return [layers.Flatten(), layers.Dense(5, activation="relu"), layers.Dense(3)]


def export(make, shape):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *make()])
    for variable in model.weights:
        if variable.name == "moving_variance":
            variable.assign(np.random.uniform(0.5, 2, variable.shape))
        elif variable.name != "kernel":
            variable.assign(np.random.normal(0, 0.5, variable.shape))
    model(np.zeros((1, *shape), np.float32))
    model.export(HERE / f"keras_{make.__name__}.onnx", format="onnx")


if __name__ == "__main__":
    export(classic, (12, 14, 3))
    export(pooled, (12, 14, 3))
    export(grey, (8, 9))
    export(mlp, (4, 5, 3))
