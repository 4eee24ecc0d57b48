"""Opens CUDA's libraries as TensorFlow and cuDNN will, with no wheel and no card involved."""

import ctypes
import os

# cuDNN 8 needs libz, which a bare system lacks. Importing TensorFlow loads Python's, as this does.
import zlib  # noqa: F401

from harness import Wrong, main

# Asking for its version makes cuDNN open that part, and the part opens what it needs.
CUDNN_PARTS = {
    "libcudnn.so.8": ("OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain", "AdvInfer", "AdvTrain"),
    "libcudnn.so.9": ("Graph", "Ops", "Cnn", "Adv"),
}


def libraries() -> str:
    names = os.environ["TF_REVIVE_LIBRARIES"].split(":")
    for name in names:
        try:
            library = ctypes.CDLL(name)
        except OSError as error:
            raise Wrong(f"{name} does not load: {error}") from None
        # If a part does not load, cuDNN prints the missing library's name and ends the process.
        for part in CUDNN_PARTS.get(name, ()):
            if getattr(library, f"cudnn{part}VersionCheck")():
                raise Wrong(f"The part {part} of {name} is from another release of cuDNN.")
    return f"Loaded {', '.join(map(os.path.basename, names))}."


if __name__ == "__main__":
    main({"libraries": libraries})
