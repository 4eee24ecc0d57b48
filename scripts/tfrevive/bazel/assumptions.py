"""What a release's build takes for granted of the system, and so what the rehearsal looks for.

These are common to every release. A release's `programs` and `headers` add to them.
"""

import shutil

from tfrevive.catalog.model import Target
from tfrevive.plan.plan import Plan

# From the generating rules, the repository rules and the packaging script.
_PROGRAMS = """
    basename bash cat chmod cp date dirname env find git grep ln ls mkdir mktemp mv patch python
    rm sed touch tr uname
"""
# From the sources, and from the headers that the official wheels carry.
_HEADERS = """
    arpa/inet.h dirent.h dlfcn.h execinfo.h fcntl.h fnmatch.h iconv.h netdb.h netinet/in.h poll.h
    pthread.h pwd.h sched.h semaphore.h strings.h sys/ioctl.h sys/mman.h sys/param.h sys/select.h
    sys/socket.h sys/stat.h sys/syscall.h sys/time.h sys/types.h sys/wait.h unistd.h
"""
_LINUX_HEADERS = "byteswap.h endian.h linux/futex.h malloc.h"
# What the official wheels link, apart from the compiler's own libraries.
_LIBRARIES = "dl m pthread"


def programs(target: Target) -> list[str]:
    return [*_PROGRAMS.split(), *target.release.programs]


def headers(target: Target) -> list[str]:
    linux = [*_LINUX_HEADERS.split(), *target.release.headers] if target.system == "Linux" else []
    return [*_HEADERS.split(), *linux]


def libraries(target: Target) -> list[str]:
    return [*_LIBRARIES.split(), *(["rt"] if target.system == "Linux" else [])]


def missing_programs(plan: Plan) -> list[str]:
    path = plan.environment["PATH"]
    return [name for name in programs(plan.target) if not shutil.which(name, path=path)]
