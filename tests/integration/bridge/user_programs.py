"""Things that users do with a bridged TensorFlow. Each prints its result as JSON.

Usage: user_programs.py NAME... A Python error is a result too, and an abort is not.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import tensorflow as tf

layers = tf.keras.layers
# In 2.6 these are not yet among the other layers.
preprocessing = layers.experimental.preprocessing
RANDOM = numpy.random.RandomState(0)
MATRIX = RANDOM.randint(-3, 4, (8, 8)).astype("float32")


def fitted(model, inputs, optimizer="adam", **options):
    model.set_weights(
        [RANDOM.normal(0, 0.3, w.shape) if w.ndim > 1 else w for w in model.get_weights()]
    )
    model.compile(optimizer, "sparse_categorical_crossentropy", **options)
    labels = RANDOM.randint(4, size=len(inputs))
    history = model.fit(inputs, labels, batch_size=16, epochs=4, shuffle=False, verbose=0).history
    return {"device": model.weights[0].device[-5:], "losses": history["loss"]}


def small_fit(optimizer="adam", **options):
    stack = [layers.Dense(8, "relu", input_shape=(8,)), layers.Dense(4)]
    model = tf.keras.Sequential([*stack, layers.Softmax(dtype="float32")])
    return fitted(model, RANDOM.rand(32, 8), optimizer, **options)


def course_cnn():
    images = x = layers.Input((12, 12, 3))
    for layer in (
        preprocessing.Rescaling(1 / 255),
        preprocessing.RandomFlip("horizontal", seed=1),
        layers.Conv2D(8, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Reshape((25, 8)),
    ):
        x = layer(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
    model = tf.keras.Model(images, layers.Dense(4, "softmax")(layers.GlobalAveragePooling1D()(x)))
    # Each image is its own mirror image, so the losses do not depend on which are flipped.
    halves = RANDOM.randint(256, size=(32, 12, 6, 3))
    return fitted(model, numpy.concatenate([halves, halves[:, :, ::-1]], axis=2))


def mixed_precision():
    tf.keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        return small_fit()
    finally:
        tf.keras.mixed_precision.set_global_policy("float32")


def mirrored():
    with (strategy := tf.distribute.MirroredStrategy()).scope():
        return {"losses": small_fit()["losses"], "replicas": strategy.num_replicas_in_sync}


def mirrored_with_nccl():
    with tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.NcclAllReduce()).scope():
        return small_fit()


def workers_with_nccl():
    options = tf.distribute.experimental.CommunicationOptions(implementation="NCCL")
    with tf.distribute.MultiWorkerMirroredStrategy(communication_options=options).scope():
        return small_fit()["losses"]


def collective_with_nccl():
    """The op itself, for which no strategy chooses."""

    def part(card):
        with tf.device(card):
            keys = {"group_size": 2, "group_key": 9, "instance_key": 9, "ordering_token": []}
            ops = {"merge_op": "Add", "final_op": "Id", "communication_hint": "nccl"}
            return tf.raw_ops.CollectiveReduceV2(input=tf.ones([3]), **keys, **ops).numpy().tolist()

    # Each waits for the other.
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(part, ["GPU:0", "GPU:1"]))


def xla():
    return tf.function(lambda x: x @ x + 1, jit_compile=True)(MATRIX).numpy().tolist()


def xla_optimizer():
    return small_fit(tf.keras.optimizers.experimental.Adam())


def bfloat16():
    factor = tf.cast(MATRIX, "bfloat16")
    return tf.cast(factor @ factor, "float32").numpy().tolist()


def generator():
    return tf.random.Generator.from_seed(1).uniform([5]).numpy().tolist()


def rare_types():
    """TensorFlow 2.10 makes these kernels while it runs. The last two need libdevice."""
    small, waves = tf.constant([-3, 4], "int16"), tf.constant([0.5 + 1j, 2 - 1j], "complex64")
    results = [tf.abs(small), tf.sign(small), tf.pow(small, 3), tf.sin(waves), tf.sqrt(waves)]
    return [[result.device[-5:], numpy.abs(result.numpy()).round(4).tolist()] for result in results]


def long_half_sum():
    """Its kernel recurses. Only the raw op keeps float16, and only odd rows take that kernel."""
    logits, labels = tf.zeros([3, 20000], "float16"), tf.constant([0, 1, 2])
    loss, _ = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels)
    return loss.numpy().tolist()


def profiler():
    with tf.profiler.experimental.Profile("profile"):
        return (tf.constant(MATRIX) @ MATRIX).numpy().tolist()


def outcome_of(name):
    RANDOM.seed(0)
    try:
        return globals()[name]()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


# As Python exits, 2.6 prints a traceback for each strategy's pool of threads.
sys.unraisablehook = lambda _: None
print(json.dumps({name: outcome_of(name) for name in sys.argv[1:]}))
