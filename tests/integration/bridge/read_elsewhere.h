// The types of CUDA 10.2 that TensorFlow uses and CuPy does not, so that no program supplies them.
// They were written here after reading public bindings that were generated from 10.2's headers.
struct dim3 {
  unsigned x, y, z;
};
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
  int maxDynamicSharedSizeBytes, preferredShmemCarveout;
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte,
};
typedef struct csru2csrInfo* csru2csrInfo_t;
typedef struct cublasLtContext* cublasLtHandle_t;
typedef cufftType_t cufftType;
// Of these two statuses, TensorFlow asks only whether they are 0.
enum cufftResult { CUFFT_SUCCESS };
enum curandStatus_t { CURAND_STATUS_SUCCESS };

extern "C" cublasStatus_t cublasLtCreate(cublasLtHandle_t*);
extern "C" cublasStatus_t cublasLtDestroy(cublasLtHandle_t);
