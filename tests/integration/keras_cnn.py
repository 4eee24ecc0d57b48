"""A user's Keras CNN, for TensorFlow 2. It prints where it ran and its losses, as JSON."""

import json

import numpy
import tensorflow as tf

layers, random = tf.keras.layers, numpy.random.RandomState(1)
model = tf.keras.Sequential(
    [
        layers.Conv2D(6, 3, activation="relu", input_shape=(14, 14, 1)),
        layers.MaxPooling2D(),
        layers.Conv2D(8, 3, strides=2, padding="same", use_bias=False),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.AveragePooling2D(2, strides=1),
        layers.Flatten(),
        layers.Dense(4, activation="softmax"),
    ]
)
model.set_weights(
    [random.normal(0, 0.3, w.shape) if w.ndim > 1 else w for w in model.get_weights()]
)
model.compile("adam", "sparse_categorical_crossentropy")
images, labels = random.rand(64, 14, 14, 1).astype("float32"), random.randint(4, size=64)
fitted = model.fit(images, labels, batch_size=16, epochs=5, shuffle=False, verbose=0)
print(json.dumps({"device": model.weights[0].device, "losses": fitted.history["loss"]}))
