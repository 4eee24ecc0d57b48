"""Fits a small Keras model as a user's program would, on whichever device TensorFlow chooses.

The check's detail is the losses, as JSON. They are the same on any device that computes rightly.
"""

import json
from typing import Any

import numpy
from check_tensorflow import cards, tensorflow
from harness import main

SAMPLES, SIDE, CLASSES = 16, 8, 3


def model_with(random: Any) -> Any:
    keras = tensorflow().keras
    layers = keras.layers
    images = x = layers.Input((SIDE, SIDE, 2))
    for layer in (
        # Before batch norm a bias has no gradient, and Adam would magnify the rounding in it.
        layers.Conv2D(4, 3, padding="same", use_bias=False),
        layers.BatchNormalization(momentum=0.5),
        layers.Activation("relu"),
        # Later releases have cuDNN do this one, its bias and its activation in one call.
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.MaxPooling2D(),
        layers.Reshape((SIDE // 2, SIDE // 2 * 4)),
        layers.LSTM(8),
        layers.Dense(CLASSES, activation="softmax"),
    ):
        x = layer(x)
    model = keras.models.Model(images, x)
    # TensorFlow's own random numbers differ between devices.
    weights = model.get_weights()
    model.set_weights([random.uniform(-0.5, 0.5, w.shape) if w.ndim > 1 else w for w in weights])
    model.compile(keras.optimizers.Adam(0.03, epsilon=1e-3), "categorical_crossentropy")
    return model


def losses() -> str:
    random = numpy.random.RandomState(0)
    model = model_with(random)
    images = random.normal(size=(SAMPLES, SIDE, SIDE, 2)).astype("float32")
    labels = numpy.eye(CLASSES, dtype="float32")[random.randint(CLASSES, size=SAMPLES)]
    fitted = model.fit(images, labels, batch_size=8, epochs=4, shuffle=False, verbose=0)
    # This one uses the averages that batch norm has kept.
    last = model.evaluate(images, labels, batch_size=8, verbose=0)
    return json.dumps([float(loss) for loss in [*fitted.history["loss"], last]])


def losses_on_card() -> str:
    result = losses()
    # With no card, TensorFlow would quietly have used the CPU.
    cards()
    return result


if __name__ == "__main__":
    main({"losses": losses, "card-losses": losses_on_card})
