#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include "steps.hpp"

namespace {

constexpr int kSide = 1024;

float* matrix() {
  void* values = nullptr;
  CHECK(cudaMalloc(&values, sizeof(float) * kSide * kSide));
  return static_cast<float*>(values);
}

}  // namespace

void blas_steps() {
  const float* input = matrix();
  float* output = matrix();
  step("buffers");
  cublasHandle_t handle = nullptr;
  CHECK(cublasCreate(&handle));  // site: cublas
  step("created");
  const float one = 1;
  CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, input, kSide, input, kSide,
                    &one, output, kSide));
  CHECK(cudaDeviceSynchronize());
  step("sgemm");
  CHECK(cublasDestroy(handle));
  step("destroyed");
}

void dnn_steps() {
  cudnnHandle_t handle = nullptr;
  CHECK(cudnnCreate(&handle));
  step("created");
  CHECK(cudnnDestroy(handle));
  step("destroyed");
}

void nccl_steps() {
  float* values = matrix();
  step("buffers");
  ncclUniqueId id;
  ncclComm_t communicator = nullptr;
  CHECK(ncclGetUniqueId(&id));
  CHECK(ncclCommInitRank(&communicator, 1, id, 0));
  CHECK(ncclAllReduce(values, values, kSide, ncclFloat, ncclSum, communicator, nullptr));
  CHECK(cudaDeviceSynchronize());
  step("all-reduce");
  CHECK(ncclCommDestroy(communicator));
  step("destroyed");
}

// These stay undestroyed, so that the report lists them.
void solver_steps() {
  cufftHandle plan = 0;
  CHECK(cufftPlan2d(&plan, 4096, 4099, CUFFT_C2C));
  step("cufft");
  cusolverDnHandle_t solver = nullptr;
  CHECK(cusolverDnCreate(&solver));
  step("cusolver");
  cusparseHandle_t sparse = nullptr;
  CHECK(cusparseCreate(&sparse));
  step("cusparse");
}
