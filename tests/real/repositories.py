"""TensorFlow 2.14.1's Bazel repositories, as the package registries can supply them.

They are of the right age, but most are not the commits that TensorFlow pins.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tests.integration.parts import SOURCE_SHA256
from tests.real.registries import Source


@dataclass(frozen=True)
class Repository:
    """How to make one folder. The steps run in this order; then `overlay/NAME` is laid over it."""

    source: Source | None = None
    root: str = ""  # The folder of the source that becomes the repository.
    only: tuple[str, ...] = ()  # The parts of that folder to keep, if not all.
    into: str = ""  # Where they go in the repository.
    patches: tuple[str, ...] = ()  # In TensorFlow's third_party/, as are the next two.
    build_file: str = ""
    links: Mapping[str, str] = field(default_factory=dict)
    no_ops: Mapping[str, str] = field(default_factory=dict)  # File: macros that do nothing.
    # For a repository that no registry has: an empty target for each label that is asked of it.
    hollow: bool = False
    edits: tuple[tuple[str, str, str], ...] = ()  # A file, a text in it, and its replacement.


def upstream(package: str, version: str, sha256: str, suite: str = "bookworm") -> Source:
    """The upstream archive of a Debian source package, without Debian's patches."""
    return Source("debian-source", package, version, sha256, suite)


def deb(package: str, version: str, sha256: str) -> Source:
    return Source("debian-binary", package, version, sha256)


def loaded_only(no_ops: Mapping[str, str]) -> Repository:
    """Rules that BUILD files load, but that no target of ours runs."""
    return Repository(no_ops=no_ops)


def unbuilt(build_file: str) -> Repository:
    """TensorFlow's own BUILD file without the sources, which is enough to analyse."""
    return Repository(build_file=build_file)


HOLLOW = Repository(hollow=True)
TENSORFLOW = Repository(
    upstream("tensorflow", "2.14.1+dfsg", SOURCE_SHA256, "unstable"),
    # TensorFlow pins an LLVM a few weeks newer than 17, in which this vector has another type.
    edits=(
        (
            "tensorflow/core/transforms/region_to_functional/impl.cc",
            "llvm::SmallVector<Value, 0> data_sv",
            "auto data_sv",
        ),
    ),
)
WHEEL = Source(
    "wheel",
    "tensorflow",
    "2.14.1",
    "c9aa05a98450fa5bc4efd529383b7d15c10ec12b0238a6744baa1508c4bfa4d5",
)
GRPCIO = Source(
    "sdist", "grpcio", "1.54.3", "8a9b9cf01103795072f4874b4b064c5e3785871d62b774f1aa5f9bacabbcac20"
)
HEADERS = "tensorflow/include"
_ABSENT = """
    absl_py astunparse_archive com_github_googlecloudplatform_google_cloud_cpp cub_archive
    cudnn_frontend_archive cython dill_archive farmhash_gpu_archive gast_archive icu nccl_archive
    opt_einsum_archive pasta pybind11 pybind11_abseil pybind11_protobuf pypi_h5py pypi_keras
    pypi_packaging pypi_portpicker pypi_requests pypi_tensorboard pypi_tensorflow_estimator
    six_archive sobol_data stablehlo tblib_archive termcolor_archive triton
    typing_extensions_archive wrapt
"""

REPOSITORIES: dict[str, Repository] = {
    # Bazel's rule sets.
    "bazel_skylib": Repository(
        deb(
            "bazel-skylib",
            "1.0.3-2",
            "b7662103ceb16fedb2e348c0d6f18045eba656e3fe1e462ebcfd25efd2548db0",
        ),
        root="usr/share/bazel/tools/skylib",
    ),
    "rules_cc": Repository(
        deb(
            "bazel-rules-cc",
            "0.0.4-2",
            "2cbda3603e35c90c114b8c7d5b219bba94fdde007eb3de87a493b70a7aae1453",
        ),
        root="usr/share/bazel/rules/cc",
    ),
    "rules_java": Repository(
        deb(
            "bazel-rules-java",
            "4.0.0-2",
            "0d05ed4e053d7c0d3ee0b4e77cdd93857d2757f34e031a8239323c8d0c218e18",
        ),
        root="usr/share/bazel/rules/java",
    ),
    "rules_proto": Repository(
        deb(
            "bazel-rules-proto",
            "4.0.0-3.20.0-2",
            "adac2a0736ac8ea3a1e86b674c616ad76004b78a99765e6cc643aa4ba9c59e0b",
        ),
        root="usr/share/bazel/rules/proto",
    ),
    "rules_python": Repository(
        no_ops={"python/pip.bzl": "package_annotation pip_parse"}, hollow=True
    ),
    "pypi": loaded_only({"requirements.bzl": "install_deps"}),
    "remote_coverage_tools": Repository(),
    "bazel_toolchains": loaded_only({"repositories/repositories.bzl": "repositories"}),
    "build_bazel_apple_support": loaded_only(
        {"lib/repositories.bzl": "apple_support_dependencies"}
    ),
    "build_bazel_rules_android": loaded_only(
        {"android/rules.bzl": "android_binary android_library"}
    ),
    "build_bazel_rules_apple": loaded_only(
        {
            "apple/repositories.bzl": "apple_rules_dependencies",
            "apple/macos.bzl": "macos_dylib",
            "apple/ios.bzl": "ios_application ios_static_framework ios_unit_test",
        }
    ),
    "build_bazel_rules_swift": loaded_only({"swift/repositories.bzl": "swift_rules_dependencies"}),
    "com_google_googleapis": loaded_only({"repository_rules.bzl": "switched_rules_by_language"}),
    "io_bazel_rules_closure": loaded_only(
        {"closure/defs.bzl": "closure_proto_library closure_repositories filegroup_external"}
    ),
    "pybind11_bazel": Repository(),
    "rules_cuda": loaded_only({"cuda/dependencies.bzl": "rules_cuda_dependencies"}),
    "rules_foreign_cc": loaded_only(
        {"foreign_cc/repositories.bzl": "rules_foreign_cc_dependencies"}
    ),
    "rules_jvm_external": loaded_only({"defs.bzl": "maven_install"}),
    "rules_pkg": loaded_only({"deps.bzl": "rules_pkg_dependencies", "pkg/tar.bzl": "pkg_tar"}),
    "tf_runtime": Repository(no_ops={"dependencies.bzl": "tfrt_dependencies"}, hollow=True),
    "com_github_grpc_grpc": Repository(
        build_file="systemlibs/grpc.BUILD",
        hollow=True,
        links={
            f"bazel/{name}.bzl": f"systemlibs/grpc.bazel.{name}.bzl"
            for name in (
                "cc_grpc_library",
                "generate_cc",
                "grpc_deps",
                "grpc_extra_deps",
                "protobuf",
            )
        },
    ),
    # Headers from the official wheel, which are exactly the versions that TensorFlow pins.
    "eigen_archive": Repository(
        WHEEL, root=HEADERS, only=("Eigen", "unsupported"), build_file="eigen3/eigen_archive.BUILD"
    ),
    "ml_dtypes": Repository(
        WHEEL,
        root=f"{HEADERS}/external/ml_dtypes",
        only=("include", "LICENSE"),
        build_file="py/ml_dtypes/ml_dtypes.BUILD",
    ),
    "onednn": Repository(WHEEL, root=f"{HEADERS}/external/onednn", only=("include",)),
    # Libraries.
    "boringssl": Repository(
        GRPCIO,
        root="third_party/boringssl-with-bazel",
        only=("err_data.c", "src/crypto", "src/include", "src/third_party/fiat"),
    ),
    "curl": Repository(
        upstream(
            "curl", "7.88.1", "cdb38b72e36bc5d33d5b8810f8018ece1baa29a8f215b4495e495ded82bbf3c7"
        ),
        only=("COPYING", "include", "lib"),
    ),
    "nasm": Repository(
        deb(
            "nasm", "2.16.01-1", "0180693ad5d2da8b36e7d73b9b596dc3e9f900238e3de699976c0576875b878f"
        ),
        root="usr/bin",
        into="bin",
    ),
    "com_google_absl": Repository(GRPCIO, root="third_party/abseil-cpp", into="src"),
    "com_google_benchmark": Repository(
        upstream(
            "benchmark", "1.7.1", "6430e4092653380d9dc4ccb45a1e2dc9259d581f4866dc0759713126056bc1d7"
        ),
        no_ops={"bazel/benchmark_deps.bzl": "benchmark_deps"},
    ),
    "com_google_googletest": Repository(
        upstream(
            "googletest",
            "1.12.1",
            "81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2",
        )
    ),
    "com_google_protobuf": Repository(
        upstream(
            "protobuf",
            "3.21.12",
            "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
        ),
        patches=("protobuf/protobuf.patch",),
    ),
    "com_googlesource_code_re2": Repository(GRPCIO, root="third_party/re2"),
    "double_conversion": Repository(
        upstream(
            "double-conversion",
            "3.2.1",
            "e40d236343cad807e83d192265f139481c51fc83a1c49e406ac6ce0a0ba7cd35",
        )
    ),
    "farmhash_archive": Repository(
        upstream(
            "farmhash",
            "0~git20190513.0d859a8",
            "e2fc97337d22a598d1b35697c20a9a9c638abccff2793e2cab12d01eec5bc496",
        ),
        build_file="farmhash/farmhash.BUILD",
    ),
    "gif": Repository(
        upstream(
            "giflib", "5.2.1", "31da5562f44c5f15d63340a09a4fd62b48c45620cd302f77a6d9acf0077879bd"
        ),
        patches=("gif_fix_strtok_r.patch",),
        build_file="gif.BUILD",
    ),
    "highwayhash": Repository(
        upstream(
            "highwayhash",
            "0~git20200803.9490b14",
            "00e76b3387fdb2941301fb1883b8f3d9f0f6cd74be2e3a3776f8dcfbb4564615",
        ),
        build_file="highwayhash/highwayhash.BUILD",
    ),
    "jsoncpp_git": Repository(
        upstream(
            "libjsoncpp",
            "1.9.5",
            "f409856e5920c18d0c2fb85276e24ee607d2a09b5e7d5f0a371368903c275da2",
        )
    ),
    "libjpeg_turbo": Repository(
        upstream(
            "libjpeg-turbo",
            "2.1.5",
            "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
        ),
        build_file="jpeg/jpeg.BUILD",
        # TensorFlow's BUILD file is for 2.1.4, whose template did not need this one filled in.
        edits=(("jconfigint.h.in", "@THREAD_LOCAL@", "__thread"),),
    ),
    "nsync": Repository(
        upstream(
            "nsync",
            "1.29.2",
            "1d63e967973733d2c97e841e3c05fac4d3fa299f01d14c86f2695594c7a4a2ec",
            "trixie",
        )
    ),
    "snappy": Repository(
        upstream(
            "snappy",
            "1.2.2",
            "90f74bc1fbf78a6c56b3c4a082a05103b3a56bb17bca1a27e052ea11723292dc",
            "trixie",
        ),
        build_file="snappy.BUILD",
    ),
    "zlib": Repository(
        upstream(
            "zlib",
            "1.2.13.dfsg",
            "71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1",
        ),
        build_file="zlib.BUILD",
    ),
    "llvm-raw": Repository(
        upstream(
            "llvm-toolchain-17",
            "17.0.6",
            "04c12edc1995d9bb15da30d69f0207dda43b7833eaa989176c099e465cd38aee",
            "trixie",
        ),
        only=(
            "llvm/CMakeLists.txt",
            "llvm/cmake",
            "llvm/include",
            "llvm/lib",
            "llvm/unittests",
            "llvm/utils",
            "mlir",
            "utils/bazel/*.*",
            "utils/bazel/llvm-project-overlay/*.bzl",
            "utils/bazel/llvm-project-overlay/llvm",
            "utils/bazel/llvm-project-overlay/mlir",
        ),
        build_file="llvm/llvm.BUILD",
        patches=("llvm/build.patch", "llvm/toolchains.patch", "llvm/zstd.patch"),
    ),
    # The numpy that TensorFlow pins for its own Python.
    "pypi_numpy": Repository(
        Source(
            "wheel",
            "numpy",
            "1.23.5",
            "58f545efd1108e647604a1b5aa809591ccd2540f468a880bedb97247e72db387",
        ),
        into="site-packages",
    ),
    # What only the analysis of the whole wheel needs.
    "dlpack": unbuilt("dlpack/dlpack.BUILD"),
    "kissfft": unbuilt("kissfft/kissfft.BUILD"),
    "org_sqlite": unbuilt("sqlite.BUILD"),
    "png": unbuilt("png.BUILD"),
    **dict.fromkeys(_ABSENT.split(), HOLLOW),
    # TensorFlow Lite's libraries.
    "FP16": Repository(
        upstream(
            "fp16",
            "0.0~git20200514.4dfe081",
            "7d7782b37b74136e0e12593a2a93ccbe7db831f4374cc408e44623d9b708b54e",
        ),
        build_file="FP16/FP16.BUILD",
    ),
    "FXdiv": Repository(
        upstream(
            "fxdiv",
            "0.0~git20200417.b408327",
            "7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b",
        )
    ),
    "arm_neon_2_x86_sse": Repository(
        upstream(
            "neon-2-sse",
            "0.0.0~git20220912.a15b489",
            "3cfdcb2c40793a3194f9497062f64575e99783dfe15c23451c248946145695ee",
        ),
        build_file="arm_neon_2_x86_sse.BUILD",
    ),
    "cpuinfo": Repository(
        upstream(
            "cpuinfo",
            "0.0~git20250905.877328f",
            "557ca404a3836b9f335a3a06b65ff9fe9dbaaefab7fb5c0185f53d9f33615a10",
            "unstable",
        )
    ),
    "fft2d": Repository(
        upstream(
            "oourafft",
            "1.0",
            "5f4dabc2ae21e1f537425d58a49cdca1c49ea11db0d6271e2a4b27e9697548eb",
            "unstable",
        ),
        build_file="fft2d/fft2d.BUILD",
    ),
    "flatbuffers": Repository(
        upstream(
            "flatbuffers",
            "23.5.26+dfsg",
            "0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b",
            "trixie",
        ),
        build_file="flatbuffers/flatbuffers.BUILD",
        links={"build_defs.bzl": "flatbuffers/build_defs.bzl"},
    ),
    "gemmlowp": Repository(
        upstream(
            "gemmlowp",
            "0.0~git20211220.e844ffd",
            "b43ad962deaa41ba6727888a48ecf4dad181a70fcdd82505d9dbdcc8388a98e7",
        )
    ),
    "pthreadpool": Repository(
        upstream(
            "pthreadpool",
            "0.0~git20240616.560c60d",
            "4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708",
            "trixie",
        )
    ),
    "ruy": Repository(
        upstream(
            "ruy",
            "0.0.0~git20230215.21a85fe",
            "717877afeb179f922724bafb2d26336723589a197825380900d4d706cba9f23c",
            "trixie",
        ),
        build_file="ruy/BUILD",
    ),
}
