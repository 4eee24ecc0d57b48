// Compiled by the host GCC, and again through nvcc, and linked into one program that says
// which compilers those really were. It launches nothing, so it needs no GPU.
#include <cstdio>
#include <string>

static std::string Dotted(int major, int minor, int patch) {
  return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

static void ReportGcc(const char* role) {
  const std::string version = Dotted(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
  std::printf("%s=%s\n", role, version.c_str());
#if _GLIBCXX_USE_CXX11_ABI
  std::printf("%s-abi=1\n", role);
#else
  std::printf("%s-abi=0\n", role);
#endif
}

#ifdef __CUDACC__
__global__ void Double(float* values) { values[threadIdx.x] *= 2; }

void ReportNvcc() {
  ReportGcc("nvcc-gcc");
  const std::string version =
      Dotted(__CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, __CUDACC_VER_BUILD__);
  std::printf("cuda=%s\n", version.c_str());
}
#else
void ReportNvcc();
int High();

// The rehearsal calls this from Python, in a shared library.
extern "C" __attribute__((visibility("default"))) void Report() {
  ReportGcc("host-gcc");
#ifdef __AVX__
  std::puts("avx=1");
#endif
#ifdef WITH_LIBRARIES
  std::printf("libraries=%d\n", High());
#endif
#ifdef WITH_KERNEL
  ReportNvcc();
#endif
  std::fflush(stdout);
}

int main() { Report(); }
#endif
