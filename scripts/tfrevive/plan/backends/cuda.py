"""What building for NVIDIA cards with nvcc adds to a Plan."""

from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Own, Target
from tfrevive.plan.layout import Layout

CONFIGS: tuple[str, ...] = ("cuda",)
SKIP_TAGS: tuple[str, ...] = ("no_gpu",)


def answers(layout: Layout) -> dict[str, str]:
    tools = layout.target.tools
    found = {
        "TF_NEED_CUDA": "1",
        "TF_CUDA_CLANG": "0",
        "TF_NEED_TENSORRT": "0",
        **_places(layout),
        "TF_CUDA_COMPUTE_CAPABILITIES": ",".join(layout.target.capabilities),
        "GCC_HOST_COMPILER_PATH": str(layout.program("host-gcc")),
    }
    if cuda := tools["cuda"].number:
        found["TF_CUDA_VERSION"] = f"{cuda.major}.{cuda.minor}"
    if "cudnn" in tools and (cudnn := tools["cudnn"].number):
        found["TF_CUDNN_VERSION"] = str(cudnn.major)
    return found


def _places(layout: Layout) -> dict[str, str]:
    if layout.target.release.links_cuda:
        folders = {"CUDA_TOOLKIT_PATH": layout.folder("cuda"), "CUDNN_INSTALL_PATH": layout.links}
        return {name: str(folder) for name, folder in folders.items()}
    # From CUDA 10.1, cuBLAS is looked for in these folders only.
    return {"TF_CUDA_PATHS": ",".join(dict.fromkeys(map(str, _bases(layout))))}


def _bases(layout: Layout) -> list[Path]:
    tools = layout.target.tools
    found = [layout.folder(key) for key in ("cuda", "cudnn") if key in tools]
    # NVIDIA's packages of 10.1 and 10.2 put cuBLAS under /usr.
    in_place = isinstance(tools["cuda"].source, Own) and layout.target.system == "Linux"
    apart = in_place and not (found[0] / "include/cublas_v2.h").exists()
    return [*found, Path("/usr")] if apart else found


def recorded(layout: Layout) -> dict[str, str]:
    switches = ("TF_NEED_CUDA", "TF_CUDA_CLANG", "TF_NEED_TENSORRT")
    values = {name: value for name, value in answers(layout).items() if name not in switches}
    return {**values, "CUDA_TOOLKIT_PATH": str(layout.folder("cuda"))}


def flags(layout: Layout) -> list[str]:
    # configure never records this one, and the default is the system's binutils.
    found = [f"--action_env=GCC_HOST_COMPILER_PREFIX={layout.binutils}"]
    if not layout.target.release.records_answers:
        found.append("--config=cuda")
    if layout.target.system == "Darwin":
        # System Integrity Protection takes DYLD_LIBRARY_PATH from every shell that Bazel starts.
        found += (f"--linkopt=-Wl,-rpath,{folder}" for folder in layout.library_folders)
    if layout.target.release.links_cuda:
        # The build links programs against its own libraries and runs them, perhaps with no driver.
        folders = (layout.links, layout.links / "lib64", layout.folder("cuda") / "lib64")
        path = ":".join(map(str, folders))
        found += (f"--action_env=LD_LIBRARY_PATH={path}", f"--linkopt=-Wl,-rpath-link,{path}")
    if macro := gate_macro(layout.target):
        found.append(f"--copt={macro}")
    return found


def gate_macro(target: Target) -> str | None:
    """The define that makes the release accept a card below its compiled-in minimum."""
    gate, lowest = target.release.gate, target.capabilities[0]
    # One value is enough, since the smallest is the floor, and nvcc would split a list.
    if gate and Version(lowest) < Version(gate):
        return f"-DTF_EXTRA_CUDA_CAPABILITIES={lowest}"
    return None
