"""Compiles PTX files with NVIDIA's library, which needs neither a card nor a kernel module.

Usage: compile_files.py LIBRARY OPTIONS PTX RESULT [PTX RESULT]...

It is a process of its own, so that the compiler's memory is given back and its crash is only an
error. It imports nothing of tf-revive, since it is started a hundred times.
"""

import ctypes
import hashlib
import os
import signal
import sys
import time

# Added to the number of a failed system call's error, as the exit status.
SYSTEM_ERROR = 100
NO_INTERFACE = "The library has no function"
TOOK = "Compiled in"


def compile_ptx(library: str, ptx: bytes, options: list[str]) -> bytes:
    compiler, job = ctypes.CDLL(library), ctypes.c_void_p()

    def call(name: str, *arguments: object) -> None:
        if not hasattr(compiler, f"nvPTXCompiler{name}"):
            sys.exit(f"{NO_INTERFACE} nvPTXCompiler{name}.")
        if status := getattr(compiler, f"nvPTXCompiler{name}")(*arguments):
            log = fetch("ErrorLog").rstrip(b"\0") if name == "Compile" else b""
            sys.exit(f"{log.decode(errors='replace')}nvPTXCompiler{name} gave status {status}.")

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        call(f"Get{what}Size", job, ctypes.byref(size))
        # A log's size leaves out its final zero.
        buffer = ctypes.create_string_buffer(size.value + 1)
        call(f"Get{what}", job, buffer)
        return buffer.raw[: size.value]

    call("Create", ctypes.byref(job), ctypes.c_size_t(len(ptx)), ptx)
    call("Compile", job, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options)))
    cubin = fetch("CompiledProgram")
    call("Destroy", ctypes.byref(job))
    return cubin


def main(library: str, options: str, *files: str) -> None:
    """Prints the compiler's own CPU time for each, in seconds. A result starts with its sha256."""
    # Python would put Ctrl-C off until the compiler had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for source, result in zip(files[::2], files[1::2], strict=True):
        with open(source, "rb") as file:
            ptx, started = file.read(), time.process_time()
        cubin = compile_ptx(library, ptx, options.split())
        seconds = time.process_time() - started
        try:
            with open(source, "wb") as output:
                output.write(hashlib.sha256(cubin).digest() + cubin)
            os.replace(source, result)
        except OSError as error:
            sys.exit(SYSTEM_ERROR + (error.errno or 0))
        print(TOOK, seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
