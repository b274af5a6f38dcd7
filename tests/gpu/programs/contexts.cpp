// Usage: contexts COUNT [late-call]. Makes contexts, and uses the runtime in each.
#include <cuda_runtime_api.h>

#include <vector>

#include "common/context.hpp"
#include "steps.hpp"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::vector<CUcontext> contexts(std::atoi(argv[1]));
  for (CUcontext& context : contexts) {
    context = create_context();
    void* buffer = nullptr;
    CHECK(cudaMalloc(&buffer, kMebibyte));
  }
  step("contexts");
  for (CUcontext context : contexts) CHECK(cuCtxDestroy(context));
  if (argc > 2) CHECK(cudaDeviceSynchronize());  // site: late-call
}
