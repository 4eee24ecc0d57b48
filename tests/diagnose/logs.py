"""Composed logs, and the ways in which people alter a log when they pass it on."""

import html
import json
import re
import textwrap

from tfrevive.core.errors import errors_in
from tfrevive.diagnose.explain import explain_text

# Each of these stands in the log of a build or a run that went well, and resembles a fault.
HARMLESS = {
    "tensorrt": "W dso_loader.cc:64] Could not load dynamic library 'libnvinfer_plugin.so.7';"
    " dlerror: libnvinfer_plugin.so.7: cannot open shared object file: No such file or directory",
    "profiler": "W dso_loader.cc:59] Could not load dynamic library 'libcupti.so.10.1'; dlerror:"
    " libcupti.so.10.1: cannot open shared object file: No such file or directory",
    "opened": "I dso_loader.cc:48] Successfully opened dynamic library libcublas.so.10",
    "spare instructions": "W cpu_feature_guard.cc:45] The TensorFlow library wasn't compiled to use"
    " FMA instructions, but these are available on your machine and could speed up computations.",
    "mirror with other bytes": "WARNING: Download from https://a.example/icu.zip failed: class"
    " downloader.UnrecoverableHttpException Checksum was 0a1b2c3d4e5f but wanted 9f8e7d6c5b4a",
    "mirror gone": "WARNING: Download from https://b.example/re2.tar.gz failed: class"
    " java.io.IOException Unknown host: b.example",
    "mirror untrusted": "WARNING: Download from https://c.example/re2.tar.gz failed: class"
    " javax.net.ssl.SSLHandshakeException PKIX path building failed",
    "pip retries once": "WARNING: Retrying (Retry(total=4, connect=None)) after connection broken"
    " by 'NewConnectionError': /simple/six/",
    "configure's advice": "WARNING: XLA does not support CUDA compute capabilities lower than 3.5."
    " Disable XLA when running on older GPUs.\nYou have bazel 3.1.0 installed.",
    "echoed command": "$ bazel build --copt=-DTF_EXTRA_CUDA_CAPABILITIES=3.0 --config=nonccl"
    " --cxxopt=-D_GLIBCXX_USE_CXX11_ABI=0 --copt=-std=c++14 --test_tag_filters=-no_gpu"
    " --test_timeout=300 --host_jvm_args=-XX:+HeapDumpOnOutOfMemoryError //tensorflow:all",
    "allocator": "W bfc_allocator.cc:246] Allocator (GPU_0_bfc) ran out of memory trying to"
    " allocate 1.06GiB. The caller indicates that this is not a failure.",
    "first allocation": "I cuda_driver.cc:831] failed to allocate 1.40G from device:"
    " CUDA_ERROR_OUT_OF_MEMORY: out of memory",
    "factory": "E cuda_dnn.cc:9342] Unable to register cuDNN factory: Attempting to register"
    " factory for plugin cuDNN when one has already been registered",
    "numpy notice": "dtypes.py:205: DeprecationWarning: `np.bool` is a deprecated alias for `bool`",
    "old server": "WARNING: Running Bazel server needs to be killed, because the startup options"
    " are different.",
    "file names": "[812 / 9,120] Compiling tensorflow/python/lib/core/bfloat16.cc; 9s local",
    "test names": "//tensorflow/core:direct_session_with_tracking_alloc_test PASSED in 0.4s",
    "XLA of 2.2 on a 3.0 card": "I platform_util.cc:139] StreamExecutor cuda device (0) is of"
    " insufficient compute capability: 3.5 required, device is 3.0\nI xla_gpu_device.cc:161]"
    " Ignoring visible XLA_GPU_JIT device. Device number is 0, reason: Internal: no supported"
    " devices found for platform CUDA",
    "XLA of 2.1 on a 3.0 card": "I platform_util.cc:139] StreamExecutor cuda device (0) is of"
    " insufficient compute capability: 3.5 required, device is 3.0\nI xla_gpu_device.cc:136] Failed"
    " to create XLA_GPU device: Internal: no supported devices found for platform CUDA",
    "no NUMA": "E cuda_gpu_executor.cc:967] could not open file to read NUMA node:"
    " /sys/bus/pci/devices/0000:02:00.0/numa_node\nI cuda_gpu_executor.cc:981] successful NUMA node"
    " read from SysFS had negative value (-1), but there must be at least one NUMA node",
    "no TensorRT": "W py_utils.cc:38] TF-TRT Warning: Could not find TensorRT\nW py_utils.cc:30]"
    " Cannot dlopen some TensorRT libraries.",
    "optimised": "I cpu_feature_guard.cc:182] This TensorFlow binary is optimized to use available"
    " CPU instructions in performance-critical operations.",
    "placer": "W0000 00:00:17.96 811 computation_placer.cc:177] computation placer already"
    " registered. Please check linkage and avoid linking the same target more than once.",
    "end of the data": "W generator_dataset_op.cc:103] Error occurred when finalizing"
    " GeneratorDataset iterator: Cancelled: Operation was cancelled\nW local_rendezvous.cc:404]"
    " Local rendezvous is aborting with status: OUT_OF_RANGE: End of sequence",
    "no XLA devices": "I xla_gpu_device.cc:99] Not creating XLA devices, tf_xla_enable_xla_devices"
    " not set",
    "mirror lacks it": "WARNING: Download from https://d.example/llvm.tar.gz failed: class"
    " java.io.FileNotFoundException GET returned 404 Not Found",
    "warning about errors": "lib/error_codes.cc:41:9: warning: unused variable 'error'"
    ' [-Wunused-variable]\n   41 |   LOG(ERROR) << "parse error: " << error;\ncc1plus: warning:'
    " '-Werror=' argument '-Werror=implicit-function-declaration' is not valid for C++",
    "sycl": "Device is supported : UNTESTED - Vendor not tested on this OS\nNumber of platforms 1",
}

_WORDS = (
    "array batch cast conv cwise dense depthwise fused gather grad image lookup matrix pooling"
    " queue random reduction resize scatter segment slice sparse split string tensor training"
)


def build_noise(count, chance):
    """Lines like those of a Bazel build that is going well."""
    words = _WORDS.split()
    for number in range(count):
        name = "_".join(chance.sample(words, 3))
        file = f"tensorflow/core/kernels/{name}_op.cc"
        place = f"{file}:{chance.randrange(900)}:{chance.randrange(80)}"
        yield chance.choice(
            [
                f"[{number:,} / 24,108] Compiling {file}; {chance.randrange(99)}s local",
                f"INFO: From Compiling {file} [for host]:",
                f"In file included from external/eigen_archive/Eigen/Core:{number % 400},",
                f"{place}: warning: comparison of integer expressions of different signedness:"
                " \u2018int\u2019 and \u2018std::vector<int>::size_type\u2019 [-Wsign-compare]",
                f"{place}: required from \u2018void tensorflow::{name}<Device, T>::Compute("
                "tensorflow::OpKernelContext*, const Tensor&) [with T = float]\u2019",
                f"  {number % 900} |   for (int i = 0; i < {name}.size(); ++i) {{",
                f"SUBCOMMAND: external/local_config_cuda/crosstool/clang/bin/wrapper -MD -MF"
                f" bazel-out/k8-opt/bin/{name}.d -iquote . -DEIGEN_MPL2_ONLY -O2 -c {file} \\",
            ]
        )


def coloured(text):
    """As GCC and Bazel colour their labels and the names that they quote."""
    text = re.sub(r"(?i)\b(error|warning|info):", "\x1b[01;31m\x1b[K\\1:\x1b[m\x1b[K", text)
    return re.sub(r"(['\u2018])([\w:.+-]+)(['\u2019])", "\\1\x1b[01m\\2\x1b[0m\\3", text)


def _each_line(form):
    return lambda text: "".join(form.format(line) for line in text.splitlines())


def _quoted(opening, closing):
    return lambda text: re.sub(r"[`']([^'\s]*)'", rf"{opening}\1{closing}", text)


ALTERATIONS = {
    "one line": lambda text: " ".join(text.split()),
    "CRLF": _each_line("{}\r\n"),
    "progress bar": _each_line("[12 / 80] 2 actions running\r\x1b[1A\x1b[K{}\n"),
    "timestamps": _each_line("2024-05-06T07:08:09.1234567Z {}\n"),
    "quoted in a reply": _each_line("> {}\n"),
    "colour": coloured,
    "colour without its escape": lambda text: coloured(text).replace("\x1b", ""),
    "colour through cat -v": lambda text: coloured(text).replace("\x1b", "^["),
    "colour in syslog": lambda text: coloured(text).replace("\x1b", "#033"),
    "colour on a web page": lambda text: coloured(text).replace("\x1b", "\ufffd"),
    "colour in JSON": lambda text: json.dumps(coloured(_quoted("\u2018", "\u2019")(text))),
    "wrapped mid-word": lambda text: re.sub(r"(.{23})", "\\1\n", text),
    "wrapped and indented": lambda text: textwrap.fill(text, 30, subsequent_indent="\t "),
    "curly quotes": _quoted("\u2018", "\u2019"),
    "French quotes": _quoted("«\u00a0", "\u00a0»"),
    "German quotes": _quoted("»", "«"),
    "mojibake": _quoted(*(mark.encode().decode("cp1252") for mark in "\u2018\u2019")),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "web page": lambda text: "<pre><code>{}</code></pre>".format(
        re.sub(r"(\S+) ", r'<span class="w">\1</span>&nbsp;', html.escape(text)).replace(
            "\n", "<br/>"
        )
    ),
}


def error_ids(text):
    return [finding.id for finding in errors_in(explain_text(text))]
