#pragma once

// Owners for the CUDA driver's and runtime's objects. Only those that are used need their library.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "handle.hpp"

namespace vramwhy {

using DeviceMemory = VRAMWHY_OWNER(void*, cudaFree);
using PinnedMemory = VRAMWHY_OWNER(void*, cudaFreeHost);
using Stream = VRAMWHY_OWNER(cudaStream_t, cudaStreamDestroy);
using Event = VRAMWHY_OWNER(cudaEvent_t, cudaEventDestroy);
using Graph = VRAMWHY_OWNER(cudaGraph_t, cudaGraphDestroy);
using GraphExecutable = VRAMWHY_OWNER(cudaGraphExec_t, cudaGraphExecDestroy);
using Module = VRAMWHY_OWNER(CUmodule, cuModuleUnload);
using SurfaceObject = VRAMWHY_OWNER(CUsurfObject, cuSurfObjectDestroy);
using TextureObject = VRAMWHY_OWNER(CUtexObject, cuTexObjectDestroy);
using GraphicsResource = VRAMWHY_OWNER(CUgraphicsResource, cuGraphicsUnregisterResource);

namespace detail {

struct ReleasePrimary {
  CUdevice device;
  void operator()(CUcontext /*context*/) const { cuDevicePrimaryCtxRelease(device); }
};
struct PopContext {
  void operator()(CUcontext context) const { cuCtxPopCurrent(&context); }
};
struct Unmap {
  CUstream stream;
  void operator()(CUgraphicsResource resource) const { cuGraphicsUnmapResources(1, &resource, stream); }
};

}  // namespace detail

// A share in the one context that the CUDA runtime, TensorRT and PyTorch use. It goes with its last owner.
using PrimaryContext = Owner<CUcontext, detail::ReleasePrimary>;
inline PrimaryContext retain_primary_context(int ordinal = 0) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0), "cuInit");
  check(cuDeviceGet(&device, ordinal), "cuDeviceGet");
  check(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  return PrimaryContext(context, {device});
}

// The context is current on this thread for as long as the result lives.
using CurrentContext = Owner<CUcontext, detail::PopContext>;
inline CurrentContext make_current(CUcontext context) {
  check(cuCtxPushCurrent(context), "cuCtxPushCurrent");
  return CurrentContext(context);
}

// The resource is mapped for as long as the result lives.
using MappedResource = Owner<CUgraphicsResource, detail::Unmap>;
inline MappedResource map_resource(CUgraphicsResource resource, CUstream stream = nullptr) {
  check(cuGraphicsMapResources(1, &resource, stream), "cuGraphicsMapResources");
  return MappedResource(resource, {stream});
}

}  // namespace vramwhy
