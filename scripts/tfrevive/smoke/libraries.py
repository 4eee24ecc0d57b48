"""Shows, with no card, that every library loads which TensorFlow or cuDNN will open on one."""

import re
from contextlib import suppress

from packaging.version import Version

from tfrevive.core.elf import Damaged, Elf, open_reader, tiny_library
from tfrevive.core.ownership import scratch
from tfrevive.package.distribution import Distribution
from tfrevive.runtime.driver import DRIVER
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check

# Without any one of these, TensorFlow ignores the card.
_INSISTED_ON = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn")
# The parts of cuDNN; the profiler; sums across cards; and compilers that the libraries call.
_OPENED_IF_THERE = re.compile(r"lib(cudnn_\w+|cupti|nccl|nvrtc|nvJitLink)\.so\.\d+(\.\d)?")
_NO_DEVICE = 100


def check_libraries(environment: Environment) -> Check:
    with scratch(environment.folder / "no-driver") as folder:
        # cuDNN 8 opens the driver as it loads. This stand-in serves whether or not there is one.
        functions = _driver_functions(environment.distribution)
        (folder / DRIVER).write_bytes(tiny_library(functions=functions, result=_NO_DEVICE))
        # A bridge lies in the wheel, and loads the library below it.
        own = {
            file.name: str(file)
            for packages in environment.package_folders
            for file in packages.glob("tensorflow/libcu*")
        }
        names = (own.get(name, name) for name in library_names(environment.distribution))
        variables = {
            "LD_LIBRARY_PATH": f"{environment.library_path}:{folder}",
            "TF_REVIVE_LIBRARIES": ":".join(names),
        }
        (check,) = probe(environment, ["libraries"], variables, script="check_libraries").checks
    return check


def library_names(distribution: Distribution) -> list[str]:
    """In the order in which TensorFlow opens them. The wheel says which number each must have."""
    contents = distribution.contents
    stated = dict(re.findall(r'#define TF_(\w+)_VERSION "(\d+(?:\.\d+)*)"', contents.cuda_config))
    # Up to 2.3, one number serves for all but the run-time and cuDNN.
    usual = stated.get("CUDA_LIB", contents.cuda)
    numbers = {"CUDART": contents.cuda, "CUDNN": contents.cudnn, **stated}
    names = [
        f"lib{library}.so.{n}"
        for library in _INSISTED_ON
        if (n := numbers.get(library.upper(), usual))
    ]
    if Version(stated.get("CUBLAS", "0")).major >= 11:
        names.insert(2, f"libcublasLt.so.{stated['CUBLAS']}")
    if contents.cuda and Version(contents.cudnn or "0").major >= 9:
        names.append(f"libnvrtc.so.{Version(contents.cuda).major}")
    present = sorted(
        file.name for folder in distribution.library_folders for file in folder.iterdir()
    )
    # Of a library's several names, the shortest with a number is the one that is asked for.
    others: dict[str, str] = {}
    for found in filter(None, map(_OPENED_IF_THERE.fullmatch, present)):
        others.setdefault(found[1], found[0])
    return list(dict.fromkeys([*names, *others.values()]))


def _driver_functions(distribution: Distribution) -> list[str]:
    """The names that cuDNN 8 may look up in the driver. Some releases give up if one is missing."""
    names: set[bytes] = set()
    for folder in distribution.library_folders:
        if (file := folder / "libcudnn_cnn_infer.so.8").is_file():
            # The probe names a damaged file, as it names any that does not load.
            with suppress(Damaged), open_reader(file) as source:
                for window in Elf(source).section(".rodata").windows(overlap=256):
                    names.update(re.findall(rb"cu[A-Z]\w+(?=\0)", window))
    return sorted(map(bytes.decode, names))
