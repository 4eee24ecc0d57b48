"""Builds and tests TensorFlow wheels for the GPUs that TensorFlow has dropped."""
