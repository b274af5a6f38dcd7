#pragma once

#include <cstddef>
#include <cstdint>

// The functions that the fakes offer, with CUDA's names and calling conventions.
constexpr size_t kMebibyte = 1 << 20;
using Handle = uint64_t;

// What cuModuleLoadData takes: the stack frame of the module's kernels.
struct FakeImage {
  size_t frame_bytes;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuInit(unsigned flags);
int cuDriverGetVersion(int* version);
int cuGetProcAddress(const char* name, void** function, int version, uint64_t flags);
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuCtxCreate_v2(Handle* context, unsigned flags, int device);
int cuCtxDestroy_v2(Handle context);
int cuDevicePrimaryCtxRetain(Handle* context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(Handle context);
int cuCtxGetCurrent(Handle* context);
int cuCtxGetDevice(int* device);
int cuMemAlloc(uint32_t* address, unsigned bytes);
int cuMemAlloc_v2(Handle* address, size_t bytes);
int cuMemAllocManaged(Handle* address, size_t bytes, unsigned flags);
int cuMemFree_v2(Handle address);
int cuMemGetInfo_v2(size_t* free, size_t* total);
int cuStreamCreate(Handle* stream, unsigned flags);
int cuStreamDestroy_v2(Handle stream);
int cuStreamSynchronize(Handle stream);
int cuEventCreate(Handle* event, unsigned flags);
int cuEventDestroy_v2(Handle event);
int cuModuleGetLoadingMode(int* mode);
int cuModuleLoadData(Handle* module, const void* image);
int cuModuleGetFunction(Handle* kernel, Handle module, const char* name);
int cuLaunchKernel(Handle kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream,
                   void** parameters, void** extra);
int cublasCreate_v2(Handle* handle);
int cublasDestroy_v2(Handle handle);
}
// NOLINTEND(readability-identifier-naming)
