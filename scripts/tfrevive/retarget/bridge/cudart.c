/* The run-time's functions that differ, and those that retargeted kernels need changed. */
#include "bridge.h"
/* It is written for each TensorFlow, and has PTX_VERSION, DEEP_KERNELS and DEEP_STACK_BYTES. */
#include "kernels.h"

/* CUDA 11's cudaDeviceProp. 10.2's lacks the members that are named here, and has four bytes of
 * padding after `moved`. */
struct properties {
  char start[620];
  int persistingL2CacheMaxSize;
  int moved[4];
  char rest[72];
  int maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
  size_t reservedSharedMemPerBlock;
};

enum { MAJOR = 75, MINOR = 76 };
int cudaDeviceGetAttribute(int *value, int attribute, int device);

/* As NVIDIA's programming guide gives it, for the cards that CUDA 10.2 knows. */
static int most_blocks(int device) {
  int major = 0, minor = 0;
  ORIGINAL(cudaDeviceGetAttribute)(&major, MAJOR, device);
  ORIGINAL(cudaDeviceGetAttribute)(&minor, MINOR, device);
  return major == 3 || (major == 7 && minor == 5) ? 16 : 32;
}

int cudaGetDeviceProperties(struct properties *card, int device) {
  int status = ORIGINAL(cudaGetDeviceProperties)(card, device);
  if (status) return status;
  for (int i = 3; i > 0; i--) card->moved[i] = card->moved[i - 1];
  card->moved[0] = card->persistingL2CacheMaxSize;
  card->persistingL2CacheMaxSize = card->accessPolicyMaxWindowSize = 0;
  card->reservedSharedMemPerBlock = 0;
  card->maxBlocksPerMultiProcessor = most_blocks(device);
  return 0;
}

/* The start of cudaFuncAttributes, which is the same in both. */
struct kernel {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion;
};

/* CUB chooses its launch sizes by this answer, while its kernels have those of their first PTX
 * compiled in. Code that was kept for a newer card keeps its true answer. */
int cudaFuncGetAttributes(struct kernel *kernel, const void *function) {
  int status = ORIGINAL(cudaFuncGetAttributes)(kernel, function);
  if (!status && kernel->ptxVersion < 35) kernel->ptxVersion = PTX_VERSION;
  return status;
}

/* A few kernels recurse, and have larger frames with 3.0's few registers. A larger stack takes much
 * of the card's memory, so it is asked for only when one of them is launched. */
static const char *const deep_names[] = {DEEP_KERNELS};
enum { DEEP_COUNT = sizeof deep_names / sizeof *deep_names, STACK_LIMIT = 0 };
static const void *deep_functions[DEEP_COUNT];

int strcmp(const char *one, const char *other);
int cudaDeviceGetLimit(size_t *value, int limit);
int cudaDeviceSetLimit(int limit, size_t value);

void __cudaRegisterFunction(void *module, const void *function, void *code, const char *name,
                            int threads, void *a, void *b, void *c, void *d, void *e) {
  for (int i = 0; i < DEEP_COUNT; i++) {
    if (!strcmp(name, deep_names[i])) deep_functions[i] = function;
  }
  ORIGINAL(__cudaRegisterFunction)(module, function, code, name, threads, a, b, c, d, e);
}

struct dim3 {
  unsigned x, y, z;
};

int cudaLaunchKernel(const void *function, struct dim3 grid, struct dim3 block, void **arguments,
                     size_t shared_bytes, void *stream) {
  for (int i = 0; i < DEEP_COUNT; i++) {
    size_t bytes;
    if (function == deep_functions[i] && !ORIGINAL(cudaDeviceGetLimit)(&bytes, STACK_LIMIT) &&
        bytes < DEEP_STACK_BYTES) {
      /* If there is no room, the kernel still runs, and only its deepest sums fail. */
      ORIGINAL(cudaDeviceSetLimit)(STACK_LIMIT, DEEP_STACK_BYTES);
    }
  }
  return ORIGINAL(cudaLaunchKernel)(function, grid, block, arguments, shared_bytes, stream);
}
