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


def mobile():
    """An EfficientNet block, then the activations of the MobileNets."""
    image = keras.Input((12, 14, 3))
    x = layers.ReLU(6.0)(layers.Conv2D(4, 3, strides=2, padding="same")(image))
    y = layers.Activation("swish")(layers.BatchNormalization()(layers.Conv2D(8, 1)(x)))
    y = layers.DepthwiseConv2D(3, padding="same", activation="swish")(y)
    gate = layers.Reshape((1, 1, 8))(layers.GlobalAveragePooling2D()(y))
    gate = layers.Conv2D(8, 1, activation="sigmoid")(layers.Conv2D(2, 1, activation="swish")(gate))
    x = layers.add([x, layers.Conv2D(4, 1)(layers.multiply([y, gate]))])
    gate = layers.Conv2D(4, 1)(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = layers.multiply([x, layers.ReLU(6.0)(gate + 3.0) * (1 / 6)])
    x = layers.Conv2D(6, 1, activation="hard_swish")(x)
    return [keras.Model(image, layers.Dense(3)(layers.GlobalAveragePooling2D()(x)))]


def neck():
    image = keras.Input((12, 14, 3))
    x = layers.LeakyReLU(0.1)(layers.Conv2D(4, 3, padding="same")(image))
    y = layers.LeakyReLU(0.1)(layers.Conv2D(3, 1)(layers.MaxPooling2D(2)(x)))
    x = layers.Conv2D(4, 1)(layers.concatenate([layers.UpSampling2D(2)(y), x]))
    x = layers.Conv2D(2, 3, strides=4)(layers.Resizing(24, 42, interpolation="nearest")(x))
    return [keras.Model(image, layers.Flatten()(x)), layers.Dense(3)]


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
    export(mobile, (12, 14, 3))
    export(neck, (12, 14, 3))
    export(mlp, (4, 5, 3))
