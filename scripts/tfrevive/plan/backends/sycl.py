"""What building for OpenCL devices with ComputeCpp adds to a Plan."""

from tfrevive.plan.layout import Layout

# These releases leave --config=sycl to the user.
CONFIGS: tuple[str, ...] = ()
SKIP_TAGS: tuple[str, ...] = ("no_gpu",)


def answers(layout: Layout) -> dict[str, str]:
    return {"TF_NEED_CUDA": "0", "TF_NEED_COMPUTECPP": "1", **recorded(layout)}


def recorded(layout: Layout) -> dict[str, str]:
    gcc = layout.program("host-gcc")
    return {
        "TF_NEED_OPENCL_SYCL": "1",
        "COMPUTECPP_TOOLKIT_PATH": str(layout.folder("computecpp")),
        "HOST_C_COMPILER": str(gcc),
        "HOST_CXX_COMPILER": str(gcc.with_name(gcc.name.replace("gcc", "g++"))),
    }


def flags(layout: Layout) -> list[str]:
    # The forks differ in which of these their configure records, and their rules read them all.
    settings = layout.target.release.configure.items()
    passed = [f"--action_env={name}={value}" for name, value in settings if "SYCL" in name]
    return ["--config=sycl", *passed]
