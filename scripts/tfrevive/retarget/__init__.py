"""From an official wheel, through its PTX, to a wheel with code for capability 3.0."""
