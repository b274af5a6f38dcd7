#include <cuda.h>
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "steps.hpp"

namespace {

constexpr size_t kPhysicalBytes = 64 * kMebibyte;

CUmemGenericAllocationHandle create_physical() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  CUmemGenericAllocationHandle handle = 0;
  CHECK(cuMemCreate(&handle, kPhysicalBytes, &properties, 0));
  return handle;
}

CUdeviceptr map_physical(CUmemGenericAllocationHandle handle) {
  CUdeviceptr address = 0;
  CHECK(cuMemAddressReserve(&address, kPhysicalBytes, 0, 0, 0));
  CHECK(cuMemMap(address, kPhysicalBytes, 0, handle, 0));
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemSetAccess(address, kPhysicalBytes, &access, 1));
  return address;
}

}  // namespace

void buffer_steps() {
  void* buffer = nullptr;
  CHECK(cudaMalloc(&buffer, 1024));  // site: small-buffer
  step("small-buffer");
  CHECK(cudaMalloc(&buffer, 100 * kMebibyte + 5));  // site: large-buffer
  step("large-buffer");
  for (int i = 0; i < 20; ++i) CHECK(cudaMalloc(&buffer, 300'000));
  step("packed-buffers");
  size_t pitch = 0;
  CHECK(cudaMallocPitch(&buffer, &pitch, 10'000, 1000));
  step("pitched");

  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
  CHECK(cudaMallocArray(&array, &format, 2048, 2048, cudaArraySurfaceLoadStore));
  step("array");
  cudaResourceDesc resource{cudaResourceTypeArray};
  resource.res.array.array = array;
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  cudaSurfaceObject_t surface = 0;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  step("texture");

  CHECK(cudaMallocManaged(&buffer, 64 * kMebibyte));
  CHECK(cudaMemset(buffer, 1, 64 * kMebibyte));
  CHECK(cudaDeviceSynchronize());
  step("managed");
  CHECK(cudaMallocHost(&buffer, 32 * kMebibyte));  // site: pinned
  step("pinned");
  std::vector<char> pageable(16 * kMebibyte);
  CHECK(cudaHostRegister(pageable.data(), pageable.size(), 0));
  step("registered");
  CHECK(cudaHostUnregister(pageable.data()));

  CHECK(cudaMalloc(&buffer, 2048 * kMebibyte));  // site: brief-peak
  CHECK(cudaFree(buffer));
  CHECK(cudaMalloc(&buffer, size_t{1} << 40) != cudaErrorMemoryAllocation);  // site: too-large
  CHECK(cudaFree(pageable.data()) != cudaErrorInvalidValue);
  step("failures");
}

void pool_steps() {
  void* buffer = nullptr;
  CHECK(cudaMallocAsync(&buffer, 200 * kMebibyte, nullptr));
  step("allocated");
  CHECK(cudaFreeAsync(buffer, nullptr));
  step("freed");
  CHECK(cudaDeviceSynchronize());
  step("synchronised");
}

void virtual_memory_steps() {
  const CUmemGenericAllocationHandle handle = create_physical();
  step("created");
  const CUdeviceptr address = map_physical(handle);
  step("mapped");
  CHECK(cuMemRelease(handle));
  step("released");
  CHECK(cuMemUnmap(address, kPhysicalBytes));
  step("unmapped");
}

void sharing_steps() {
  CUmemGenericAllocationHandle handle = create_physical();
  int descriptor = -1;
  CHECK(cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  step("exported");
  CHECK(cuMemRelease(handle));
  step("only-exported");
  CHECK(cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(static_cast<intptr_t>(descriptor)),
                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  const CUdeviceptr address = map_physical(handle);
  step("reimported");
  CHECK(cuMemUnmap(address, kPhysicalBytes));
  CHECK(cuMemRelease(handle));
  close(descriptor);
  step("closed");

  void* buffer = nullptr;
  cudaIpcMemHandle_t shared{};
  CHECK(cudaMalloc(&buffer, 48 * kMebibyte));
  CHECK(cudaIpcGetMemHandle(&shared, buffer));
  FILE* importer = popen(("exec /proc/" + std::to_string(getpid()) + "/exe import >&2").c_str(), "w");
  CHECK(std::fwrite(&shared, sizeof shared, 1, importer) != 1);
  CHECK(pclose(importer));
  step("shared");
}

void import_steps() {
  cudaIpcMemHandle_t shared{};
  CHECK(std::fread(&shared, sizeof shared, 1, stdin) != 1);
  void* buffer = nullptr;
  CHECK(cudaIpcOpenMemHandle(&buffer, shared, cudaIpcMemLazyEnablePeerAccess));
  step("opened");
  CHECK(cudaIpcCloseMemHandle(buffer));
}
