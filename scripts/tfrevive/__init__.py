"""Builds and tests TensorFlow wheels for the GPUs that TensorFlow has dropped."""

from tfrevive.moves import keep_old_paths

keep_old_paths()
