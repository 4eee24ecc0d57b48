// The stand-in for CUDA 10's run-time, through which TensorFlow launches its own kernels.
#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "../fatbin.h"
#include "../launch.h"
#include "../memory.h"
#include "cuda10.h"

namespace {

thread_local int last_error;

// The host knows a kernel or a variable by the address of one of its own.
struct Registered {
  const char* container;
  const char* name;
};
auto& registered = *new std::map<const void*, Registered>;
size_t stack_bytes = 1024;

Function& kernel_for(const void* host_function) {
  Registered kernel = registered.at(host_function);
  return decode(module_in(kernel.container, current_card()).functions.at(kernel.name));
}

// What stands between <<< and >>>.
struct Configuration {
  Size grid, block;
  size_t shared_bytes;
  void* stream;
};
thread_local std::vector<Configuration> configurations;

int attribute(CUdevice_attribute name, int device) {
  int value;
  cuDeviceGetAttribute(&value, name, device);
  return value;
}

}  // namespace

// ---- Cards

STAND_IN(cudaGetDeviceCount, int* count) { return cuDeviceGetCount(count); }
STAND_IN(cudaGetDevice, int* device) { return cuCtxGetDevice(device); }
STAND_IN(cudaDriverGetVersion, int* version) { return cuDriverGetVersion(version); }

STAND_IN(cudaSetDevice, int device) {
  current_context = visible_cards().at(device);
  return cudaSuccess;
}

STAND_IN(cudaDeviceGetAttribute, int* value, CUdevice_attribute name, int device) {
  return cuDeviceGetAttribute(value, name, device);
}

AS_DECLARED(cudaGetDeviceProperties, cudaDeviceProp* card, int device) {
  *card = {};
  cuDeviceGetName(card->name, sizeof card->name, device);
  cuDeviceTotalMem(&card->totalGlobalMem, device);
  card->major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  card->minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  card->warpSize = kWarpSize;
  card->sharedMemPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, device);
  card->regsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, device);
  card->maxThreadsPerBlock = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
  card->multiProcessorCount = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  for (int axis = 0; axis < 3; axis++) {
    auto along = [&](int x) { return attribute(CUdevice_attribute(x + axis), device); };
    card->maxThreadsDim[axis] = along(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
    card->maxGridSize[axis] = along(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  }
  card->maxThreadsPerMultiProcessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  return cudaSuccess;
}

AS_DECLARED(cudaDeviceGetLimit, size_t* value, cudaLimit limit) {
  *value = stack_bytes;
  return limit == cudaLimitStackSize ? cudaSuccess : cudaErrorUnsupportedLimit;
}

AS_DECLARED(cudaDeviceSetLimit, cudaLimit limit, size_t value) {
  if (limit != cudaLimitStackSize) return cudaErrorUnsupportedLimit;
  note_use("a stack of " + std::to_string(stack_bytes = value) + " bytes");
  return cudaSuccess;
}

STAND_IN(cudaGetLastError) { return std::exchange(last_error, cudaSuccess); }
STAND_IN(cudaPeekAtLastError) { return last_error; }

// ---- Memory and streams

STAND_IN(cudaFree, CUdeviceptr address) { return cuMemFree(address); }

AS_DECLARED(cudaPointerGetAttributes, cudaPointerAttributes* answer, const void* address) {
  auto turn = take_turn();
  answer->type = is_on_card(uint64_t(address)) ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
  answer->memoryType = answer->type;
  return cudaSuccess;
}

AS_DECLARED(cudaMemcpyToSymbol, const void* host_variable, const void* from, size_t bytes,
            size_t offset, cudaMemcpyKind) {
  auto turn = take_turn();
  Registered variable = registered.at(host_variable);
  uint64_t start = module_in(variable.container, current_card()).globals.at(variable.name);
  return cuMemcpyHtoD(start + offset, from, bytes);
}

STAND_IN(cudaMemsetAsync, CUdeviceptr to, int value, size_t bytes) {
  return cuMemsetD8(to, value, bytes);
}

STAND_IN(cudaMemcpyAsync, void* to, const void* from, size_t bytes) {
  auto turn = take_turn();
  std::memmove(to, from, bytes);
  return cudaSuccess;
}

STAND_IN(cudaStreamAddCallback, CUstream stream, CUstreamCallback callback, void* data) {
  return cuStreamAddCallback(stream, callback, data, 0);
}

STAND_IN(cudaDeviceGetStreamPriorityRange, int* least, int* greatest) {
  *least = *greatest = 0;
  return cudaSuccess;
}

DOES_NOTHING(cudaStreamQuery)
DOES_NOTHING(cudaStreamSynchronize)
DOES_NOTHING(cudaDeviceSynchronize)

// ---- Kernels

// Its result is passed back to __cudaRegisterFunction.
extern "C" const char* const* stand_in___cudaRegisterFatBinary(const char* const* wrapper) {
  return &wrapper[1];  // After a magic number and a version comes the container's address.
}

STAND_IN(__cudaRegisterFunction, const char** container, const void* host_function, const char*,
         const char* name) {
  registered[host_function] = {*container, name};
  return cudaSuccess;
}

STAND_IN(__cudaRegisterVar, const char** container, const void* host_variable, const char*,
         const char* name) {
  return stand_in___cudaRegisterFunction(container, host_variable, nullptr, name);
}

DOES_NOTHING(cudaDeviceSetSharedMemConfig)
DOES_NOTHING(__cudaRegisterFatBinaryEnd)
DOES_NOTHING(__cudaUnregisterFatBinary)

STAND_IN(__cudaPushCallConfiguration, Size grid, Size block, size_t shared_bytes, void* stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return cudaSuccess;
}

STAND_IN(__cudaPopCallConfiguration, Size* grid, Size* block, size_t* shared_bytes, void** stream) {
  const Configuration& last = configurations.back();
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *stream = last.stream;
  configurations.pop_back();
  return cudaSuccess;
}

STAND_IN(cudaLaunchKernel, const void* host_function, Size grid, Size block, void** arguments,
         size_t shared_bytes) {
  auto turn = take_turn();
  bool ran =
      launch(current_card(), kernel_for(host_function), grid, block, shared_bytes, arguments);
  return ran ? cudaSuccess : last_error = cudaErrorInvalidConfiguration;
}

AS_DECLARED(cudaFuncGetAttributes, cudaFuncAttributes* attributes, const void* host_function) {
  auto turn = take_turn();
  const Function& kernel = kernel_for(host_function);
  *attributes = {.sharedSizeBytes = kernel.shared_bytes,
                 .maxThreadsPerBlock = int(kernel.most_threads),
                 .numRegs = 63,
                 .ptxVersion = kernel.module->target,
                 .binaryVersion = current_card().capability};
  return cudaSuccess;
}

// As if each thread had the most registers that it can have.
STAND_IN(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* blocks, void*, int threads) {
  *blocks = std::min(16, 1024 / threads);
  return cudaSuccess;
}

STAND_IN(cudaOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, void* kernel, int threads) {
  return stand_in_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads);
}
