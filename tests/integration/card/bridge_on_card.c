/* Calls the real libraries of CUDA 10.2 through the bridge, as a program for CUDA 11.2 would, on
 * this machine's first card. It prints a line for each check. Usage: bridge_on_card PART
 *
 * The file `kernels` has PTX for 3.0 of two kernels, `plain` and `deep`, which each store 7. */
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cusparse.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define IN(library, name) ((__typeof__(&name))dlsym(dlopen(library, RTLD_LAZY), #name))
#define RUNTIME(name) IN("libcudart.so.11.0", name)
#define BELOW(name) IN("libcudart.so.10.2", name)
#define BLAS(name) IN("libcublas.so.11", name)
#define SPARSE(name) IN("libcusparse.so.11", name)
#define CHECK(condition) printf("%s %s\n", (condition) ? "ok" : "WRONG", #condition)

void **__cudaRegisterFatBinary(void *);
void __cudaRegisterFatBinaryEnd(void **);
void __cudaRegisterFunction(void **, const void *, char *, const char *, int, void *, void *,
                            void *, void *, void *);

static void *on_card(const void *data, size_t size) {
  void *place;
  RUNTIME(cudaMalloc)(&place, size);
  RUNTIME(cudaMemcpy)(place, data, size, cudaMemcpyHostToDevice);
  return place;
}
#define COPY(type, ...) on_card((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static int holds(void *place, const void *wanted, size_t size) {
  char got[64];
  return !RUNTIME(cudaMemcpy)(got, place, size, cudaMemcpyDeviceToHost) && !memcmp(got, wanted, size);
}
#define HOLDS(place, type, ...) holds(place, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static int attribute(CUdevice_attribute name) {
  int value;
  IN("libcuda.so.1", cuDeviceGetAttribute)(&value, name, 0);
  return value;
}

static void properties(void) {
  struct cudaDeviceProp card;
  CHECK(!RUNTIME(cudaGetDeviceProperties)(&card, 0));
  CHECK(card.l2CacheSize == attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  CHECK(card.maxThreadsPerMultiProcessor == attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
  CHECK(card.localL1CacheSupported == attribute(CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED));
  CHECK(card.regsPerMultiprocessor == attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR));
}

static size_t stack_after(const void *kernel) {
  void *result = COPY(int, 0), *arguments[] = {&result};
  CHECK(!RUNTIME(cudaLaunchKernel)(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, arguments, 0, 0));
  CHECK(HOLDS(result, int, 7));
  size_t bytes;
  BELOW(cudaDeviceGetLimit)(&bytes, cudaLimitStackSize);
  return bytes;
}

static char plain, deep;

static void register_kernels(void) {
  static long long container[1000];
  static struct { int magic, version; void *data, *unused; } wrapper = {0x466243B1, 1, container};
  CHECK(fread(container, 1, sizeof container, fopen("kernels", "rb")));
  void **module = RUNTIME(__cudaRegisterFatBinary)(&wrapper);
  RUNTIME(__cudaRegisterFunction)(module, &plain, "plain", "plain", -1, 0, 0, 0, 0, 0);
  RUNTIME(__cudaRegisterFunction)(module, &deep, "deep", "deep", -1, 0, 0, 0, 0, 0);
  RUNTIME(__cudaRegisterFatBinaryEnd)(module);
}

static void kernels(void) {
  register_kernels();
  struct cudaFuncAttributes kernel;
  CHECK(!BELOW(cudaFuncGetAttributes)(&kernel, &plain) && kernel.ptxVersion == 30);
  CHECK(!RUNTIME(cudaFuncGetAttributes)(&kernel, &plain) && kernel.ptxVersion == PTX_VERSION);
  CHECK(stack_after(&plain) < DEEP_BYTES);
  CHECK(stack_after(&deep) == DEEP_BYTES);
}

static void products(void) {
  cublasHandle_t blas;
  CHECK(!BLAS(cublasCreate_v2)(&blas));
  CHECK(!BLAS(cublasSetMathMode)(blas, CUBLAS_TF32_TENSOR_OP_MATH));
  /* As real numbers, each is two by two. As complex ones, each is a vector of two. */
  float *a = COPY(float, 1, 2, 3, 4), *b = COPY(float, 5, 6, 7, 8), *c = COPY(float, 0, 0, 0, 0);
  float one[2] = {1}, zero[2] = {0};
  CHECK(!BLAS(cublasSgemm_v2)(blas, 0, 0, 2, 2, 2, one, a, 2, b, 2, zero, c, 2));
  CHECK(HOLDS(c, float, 23, 34, 31, 46));
  /* Kepler has none of the rest. */
  if (attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 5) return;
  cudaDataType type = CUDA_C_32F;
  CHECK(!BLAS(cublasGemmEx)(blas, 0, 0, 1, 1, 2, one, a, type, 1, b, type, 2, zero, c, type, 1,
                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  CHECK(HOLDS(c, float, -18, 68));
  type = CUDA_R_32F;
  CHECK(!BLAS(cublasGemmStridedBatchedEx)(blas, 0, 0, 1, 1, 2, one, a, type, 1, 2, b, type, 2, 2, zero,
                                          c, type, 1, 1, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  CHECK(HOLDS(c, float, 17, 53));
  CHECK(!BLAS(cublasGemmBatchedEx)(blas, 0, 0, 2, 2, 2, one, COPY(void *, b), type, 2, COPY(void *, a),
                                   type, 2, zero, COPY(void *, c), type, 2, 1, CUBLAS_COMPUTE_32F,
                                   CUBLAS_GEMM_DEFAULT));
  CHECK(HOLDS(c, float, 19, 22, 43, 50));
}

static void sparse_product(void) {
  cusparseHandle_t sparse;
  cusparseMatDescr_t matrix;
  CHECK(!SPARSE(cusparseCreate)(&sparse) && !SPARSE(cusparseCreateMatDescr)(&matrix));
  float *values = COPY(float, 2, 3, 4), *x = COPY(float, 10, 1), *y = COPY(float, 0, 0);
  int *starts = COPY(int, 0, 2, 3), *columns = COPY(int, 0, 1, 1);
  float one = 1, zero = 0;
  size_t bytes;
  void *buffer;
#define PRODUCT                                                                                   \
  sparse, CUSPARSE_ALG_MERGE_PATH, 0, 2, 2, 3, &one, CUDA_R_32F, matrix, values, CUDA_R_32F, starts, \
      columns, x, CUDA_R_32F, &zero, CUDA_R_32F, y, CUDA_R_32F, CUDA_R_32F
  CHECK(!SPARSE(cusparseCsrmvEx_bufferSize)(PRODUCT, &bytes));
  RUNTIME(cudaMalloc)(&buffer, bytes);
  CHECK(!SPARSE(cusparseCsrmvEx)(PRODUCT, buffer));
  CHECK(HOLDS(y, float, 23, 4));
}

int main(int count, char **words) {
  setbuf(stdout, 0);
  if (!strcmp(words[1], "properties")) properties();
  if (!strcmp(words[1], "kernels")) kernels();
  if (!strcmp(words[1], "products")) products();
  if (!strcmp(words[1], "sparse")) sparse_product();
}
