"""Keeps oneDNN away from a CPU that it would crash on.

TensorFlow 2.14 multiplies matrices with oneDNN 3.2, which divides by zero while it looks at the
caches of an Athlon 64 or a Phenom. It has no code of its own for any CPU without SSE4.1, so
nothing is lost when such a CPU uses Eigen's kernels.
"""

from pathlib import Path

from tfrevive.machine.detect import this_machine
from tfrevive.machine.march import has_flag, required_flags
from tfrevive.machine.profile import Profile
from tfrevive.runtime.start_up import add_at_start_up
from tfrevive.wheel.subject import Subject

SWITCH = "tf-revive-old-cpu.pth"
# Python runs this line as it starts, so it works without `activate` too.
_LINE = "import os; os.environ.setdefault('TENSORFLOW_USE_CUSTOM_CONTRACTION_KERNEL', 'false')"


def suit_old_cpu(subject: Subject, packages: Path, machine: Profile | None = None) -> None:
    """The `march` of a ready build is that of the machine which was described."""
    described = required_flags(subject.target.march) if subject.is_ready_build else None
    cpus = [(machine or this_machine()).cpu_flags, *([] if described is None else [described])]
    # An earlier release kept no other trace of the machine that was described.
    if (packages / SWITCH).exists() or not all(has_flag("sse4_1", flags) for flags in cpus):
        add_at_start_up(packages / SWITCH, _LINE)
