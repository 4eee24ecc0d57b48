"""Runs in a retargeted TensorFlow, just before its libraries load. It suits Python 3.6."""

import ctypes
import os

TENSORFLOW = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def require_own_bridge() -> None:
    """A process has one library of each name. With CUDA 11's own, some results would be wrong."""
    for name in (file for file in os.listdir(TENSORFLOW) if file.startswith("libcu")):
        try:
            loaded = ctypes.CDLL(name, os.RTLD_NOLOAD)
        except OSError:
            continue
        if not hasattr(loaded, "tf_revive_bridge"):
            raise ImportError(
                f"CUDA 11's {name} is loaded already, and this TensorFlow cannot use the card"
                " beside it. Another package, such as PyTorch, has probably loaded it. CUDA 11"
                " does not support a 3.0 card, so install that package's build for the CPU."
            )


def offer_libdevice() -> None:
    """TensorFlow makes the kernels for rare types as it runs, from this library of NVIDIA's."""
    flags = os.environ.get("XLA_FLAGS", "")
    # A value that does not start with -- is the name of a file of flags.
    is_list = not flags.strip() or flags.lstrip().startswith("--")
    if is_list and "--xla_gpu_cuda_data_dir" not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_cuda_data_dir='{TENSORFLOW}'".strip()


def refuse_nccl() -> None:
    raise NotImplementedError(
        "NCCL has no code for a 3.0 card. Give MirroredStrategy no cross_device_ops, or a"
        " ReductionToOneDevice."
    )


require_own_bridge()
offer_libdevice()
