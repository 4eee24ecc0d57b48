"""The configure answers and Bazel flags that each kind of device adds to a plan."""

from pathlib import Path
from typing import Protocol

from packaging.version import Version

from tfrevive.catalog.model import Own, Target
from tfrevive.plan.layout import Layout


class Backend(Protocol):
    configs: tuple[str, ...] = ()
    """Each --config that ./configure must turn on."""
    skip_tags: tuple[str, ...] = ("no_gpu",)
    """The tags of tests that cannot pass with this device."""

    def answers(self, layout: Layout) -> dict[str, str]: ...

    def recorded(self, layout: Layout) -> dict[str, str]:
        """The variables that ./configure must have written down, and their values."""

    def flags(self, layout: Layout) -> list[str]: ...


class Cpu(Backend):
    skip_tags = ("gpu",)

    def answers(self, layout: Layout) -> dict[str, str]:
        return {"TF_NEED_CUDA": "0"}

    def recorded(self, layout: Layout) -> dict[str, str]:
        return {}

    def flags(self, layout: Layout) -> list[str]:
        if layout.target.system != "Linux":
            return []
        # Bazel's own toolchain would take the system's gold or lld to a pinned compiler's sysroot.
        # Having seen either, it would also pass their --start-lib, which GNU ld does not know.
        return ["--linkopt=-fuse-ld=bfd", "--host_linkopt=-fuse-ld=bfd", "--nostart_end_lib"]


class Cuda(Backend):
    configs = ("cuda",)

    def answers(self, layout: Layout) -> dict[str, str]:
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

    def recorded(self, layout: Layout) -> dict[str, str]:
        switches = ("TF_NEED_CUDA", "TF_CUDA_CLANG", "TF_NEED_TENSORRT")
        values = {
            name: value for name, value in self.answers(layout).items() if name not in switches
        }
        return {**values, "CUDA_TOOLKIT_PATH": str(layout.folder("cuda"))}

    def flags(self, layout: Layout) -> list[str]:
        # configure never records this one, and the default is the system's binutils.
        found = [f"--action_env=GCC_HOST_COMPILER_PREFIX={layout.binutils}"]
        if not layout.target.release.records_answers:
            found.append("--config=cuda")
        if layout.target.system == "Darwin":
            # System Integrity Protection takes DYLD_LIBRARY_PATH from each shell that Bazel starts.
            found += (f"--linkopt=-Wl,-rpath,{folder}" for folder in layout.library_folders)
        if layout.target.release.links_cuda:
            # The build links programs to its own libraries and runs them, perhaps with no driver.
            folders = (layout.links, layout.links / "lib64", layout.folder("cuda") / "lib64")
            path = ":".join(map(str, folders))
            found += (f"--action_env=LD_LIBRARY_PATH={path}", f"--linkopt=-Wl,-rpath-link,{path}")
        if macro := gate_macro(layout.target):
            found.append(f"--copt={macro}")
        return found


class Sycl(Backend):
    """With ComputeCpp. These releases leave --config=sycl to the user."""

    def answers(self, layout: Layout) -> dict[str, str]:
        return {"TF_NEED_CUDA": "0", "TF_NEED_COMPUTECPP": "1", **self.recorded(layout)}

    def recorded(self, layout: Layout) -> dict[str, str]:
        gcc = layout.program("host-gcc")
        return {
            "TF_NEED_OPENCL_SYCL": "1",
            "COMPUTECPP_TOOLKIT_PATH": str(layout.folder("computecpp")),
            "HOST_C_COMPILER": str(gcc),
            "HOST_CXX_COMPILER": str(gcc.with_name(gcc.name.replace("gcc", "g++"))),
        }

    def flags(self, layout: Layout) -> list[str]:
        # The forks differ in which of these their configure records, and their rules read them all.
        settings = layout.target.release.configure.items()
        passed = [f"--action_env={name}={value}" for name, value in settings if "SYCL" in name]
        return ["--config=sycl", *passed]


BACKENDS: dict[str, Backend] = {"cuda": Cuda(), "sycl": Sycl(), "cpu": Cpu()}


def gate_macro(target: Target) -> str | None:
    """The define that makes the release accept a card below its compiled-in minimum."""
    gate, lowest = target.release.gate, target.capabilities[0]
    # One value is enough, since the smallest is the floor, and nvcc would split a list.
    if gate and Version(lowest) < Version(gate):
        return f"-DTF_EXTRA_CUDA_CAPABILITIES={lowest}"
    return None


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
