"""From a wheel to an environment that can run it."""
