// NVIDIA's driver API. The build adds a refusal for each function of cuda.h that is not here.
#include <cuda.h>

#include <algorithm>
#include <cstring>

#include "../fatbin.h"
#include "../launch.h"
#include "../memory.h"
#include "takeover.h"

// cuda.h gives these two names to later versions. CUDA 10's programs ask for the first ones.
#undef cuDevicePrimaryCtxSetFlags
#undef cuDevicePrimaryCtxRelease

namespace {

constexpr CUresult OK = CUDA_SUCCESS;

Card& card_of(CUdevice device) { return *visible_cards().at(device); }
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// The host may no more go past an allocation than a kernel may.
bool is_allocated(CUdeviceptr address, size_t bytes) {
  return !bytes || allocation_at(address).holds(address, bytes);
}

CUresult copy(void* to, const void* from, size_t bytes, std::vector<CUdeviceptr> on_card) {
  auto turn = take_turn();
  for (CUdeviceptr address : on_card) {
    if (!is_allocated(address, bytes)) return CUDA_ERROR_INVALID_VALUE;
  }
  std::memmove(to, from, bytes);
  return OK;
}

template <class T>
CUresult fill(CUdeviceptr to, T value, size_t count) {
  auto turn = take_turn();
  if (!is_allocated(to, count * sizeof(T))) return CUDA_ERROR_INVALID_VALUE;
  std::fill_n(static_cast<T*>(pointer(to)), count, value);
  return OK;
}

template <class T, class Value>
CUresult give(T* place, Value value) {
  *place = (T)value;
  return OK;
}

// Those of a small Kepler card. Any other is 0.
const std::map<CUdevice_attribute, int> kAttributes = {
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kSharedBytes},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kSharedBytes},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 65536},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kWarpSize},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 900000},
    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 900000},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 128},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
};

}  // namespace

extern "C" {

// tf-revive looks for this name, and then calls no result real.
int tf_revive_virtual_card = 1;

// ---- Cards

CUresult cuInit(unsigned) {
  if (visible_cards().empty()) return CUDA_ERROR_NO_DEVICE;
  take_over_libraries();
  return OK;
}

CUresult cuDriverGetVersion(int* version) { return give(version, driver_version()); }
CUresult cuDeviceGetCount(int* count) { return give(count, visible_cards().size()); }
CUresult cuDeviceGet(CUdevice* device, int number) { return give(device, number); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return give(can, false); }

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return give(bytes, card_of(device).memory_bytes);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Virtual card");
  return OK;
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  std::snprintf(id, size, "0000:f%x:00.0", card_of(device).number);
  return OK;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  card_of(device).uuid().copy(uuid->bytes, sizeof uuid->bytes);
  return OK;
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  *major = card_of(device).capability / 10;
  *minor = card_of(device).capability % 10;
  return OK;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  int capability = card_of(device).capability;
  if (name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, capability / 10);
  if (name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, capability % 10);
  return give(value, kAttributes.contains(name) ? kAttributes.at(name) : 0);
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice) {
  *properties = {1024, {1024, 1024, 64}, {INT32_MAX, 65535, 65535}, kSharedBytes};
  return OK;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: return give(name, "CUDA_ERROR_OUT_OF_MEMORY");
    case CUDA_ERROR_DEVICE_UNAVAILABLE: return give(name, "CUDA_ERROR_DEVICE_UNAVAILABLE");
    case CUDA_ERROR_NO_DEVICE: return give(name, "CUDA_ERROR_NO_DEVICE");
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

// ---- Contexts

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  Card& card = card_of(device);
  if (card.defect == Defect::busy) return CUDA_ERROR_DEVICE_UNAVAILABLE;
  return card.free_bytes ? give(context, &card) : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* is_active) {
  *flags = *is_active = 0;
  return OK;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice, unsigned) { return OK; }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return OK; }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current_context, context); }
CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, current_context); }
CUresult cuCtxSynchronize() { return OK; }

CUresult cuCtxGetDevice(CUdevice* device) {
  auto& cards = visible_cards();
  return give(device, std::ranges::find(cards, &current_card()) - cards.begin());
}

// ---- Memory

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = current_card().free_bytes;
  return give(total, current_card().memory_bytes);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  auto turn = take_turn();
  if (bytes > current_card().free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  current_card().free_bytes -= bytes;
  return give(address, allocate(bytes));
}

CUresult cuMemFree(CUdeviceptr address) {
  auto turn = take_turn();
  current_card().free_bytes += release(address);
  return OK;
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  auto turn = take_turn();
  return give(address, allocate(bytes, /*is_pinned=*/true));
}

CUresult cuMemFreeHost(void* address) {
  auto turn = take_turn();
  release(reinterpret_cast<uint64_t>(address));
  return OK;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute name, CUdeviceptr) {
  if (name == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return cuCtxGetDevice(static_cast<int*>(value));
  if (name != CU_POINTER_ATTRIBUTE_CONTEXT) return CUDA_ERROR_NOT_SUPPORTED;
  return give(static_cast<CUcontext*>(value), &current_card());
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return copy(pointer(to), from, bytes, {to});
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return copy(to, pointer(from), bytes, {from});
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(pointer(to), pointer(from), bytes, {to, from});
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return cuMemcpyHtoD(to, from, bytes);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return cuMemcpyDtoH(to, from, bytes);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemsetD8(CUdeviceptr to, uint8_t value, size_t count) { return fill(to, value, count); }
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill(to, value, count);
}
CUresult cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream) {
  return fill(to, value, count);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream) {
  return fill(to, value, count);
}

// ---- Streams and events. All earlier work is done by the time that one of these is called.

CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, new char); }
CUresult cuStreamDestroy(CUstream) { return OK; }
CUresult cuStreamQuery(CUstream) { return OK; }
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return give(context, &current_card()); }
CUresult cuStreamSynchronize(CUstream) { return OK; }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return OK; }
CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, new char); }
CUresult cuEventDestroy(CUevent) { return OK; }
CUresult cuEventRecord(CUevent, CUstream) { return OK; }
CUresult cuEventQuery(CUevent) { return OK; }
CUresult cuEventSynchronize(CUevent) { return OK; }
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) { return give(milliseconds, 1); }

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data, unsigned) {
  callback(stream, OK, data);
  return OK;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  function(data);
  return OK;
}

// ---- Kernels

CUresult cuModuleLoadData(CUmodule* module, const void* data) {
  auto turn = take_turn();
  auto* image = static_cast<const char*>(data);
  if (is_fat_binary(image)) return give(module, &module_in(image, current_card()));
  // A bare cubin is machine code, which this card cannot run.
  if (image[0] == '\x7f') {
    note_use("refused a cubin for sm_" + std::to_string(image[48]));
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  return give(module, read_module(image, current_card().capability));
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* data, unsigned, CUjit_option*, void**) {
  return cuModuleLoadData(module, data);
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* data) {
  return cuModuleLoadData(module, data);
}

CUresult cuModuleUnload(CUmodule) { return OK; }
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return OK; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  auto& functions = reinterpret_cast<Module*>(module)->functions;
  return functions.contains(name) ? give(function, &functions[name]) : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute name, CUfunction function) {
  auto turn = take_turn();
  Function& kernel = decode(*reinterpret_cast<Function*>(function));
  switch (name) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return give(value, kernel.most_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return give(value, kernel.shared_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return give(value, 63);
    default: return CUDA_ERROR_NOT_SUPPORTED;
  }
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared_bytes, CUstream,
                        void** arguments, void**) {
  auto turn = take_turn();
  Function& kernel = *reinterpret_cast<Function*>(function);
  Size grid{grid_x, grid_y, grid_z}, block{x, y, z};
  bool ran = launch(current_card(), kernel, grid, block, shared_bytes, arguments);
  return ran ? OK : CUDA_ERROR_INVALID_VALUE;
}

}  // extern "C"
