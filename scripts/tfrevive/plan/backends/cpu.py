"""What building for the CPU alone adds to a Plan."""

from tfrevive.plan.layout import Layout

CONFIGS: tuple[str, ...] = ()
SKIP_TAGS: tuple[str, ...] = ("gpu",)


def answers(layout: Layout) -> dict[str, str]:
    return {"TF_NEED_CUDA": "0"}


def recorded(layout: Layout) -> dict[str, str]:
    return {}


def flags(layout: Layout) -> list[str]:
    if layout.target.system != "Linux":
        return []
    # Bazel's own toolchain would take the system's gold or lld to a pinned compiler's sysroot.
    # Having seen either, it would also pass their --start-lib, which GNU ld does not know.
    return ["--linkopt=-fuse-ld=bfd", "--host_linkopt=-fuse-ld=bfd", "--nostart_end_lib"]
