"""Runs a TensorFlow: on the CPU, on simulated and real cards, and on an emulated old CPU."""
