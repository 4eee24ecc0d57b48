"""The ways to a working TensorFlow, and their one ranking. Nothing else tells their kinds apart."""
