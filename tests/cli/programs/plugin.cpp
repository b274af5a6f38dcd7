#include "fake_api.hpp"

extern "C" void plugin_start() {
  Handle handle = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&handle, 0);
  cuCtxSetCurrent(handle);
  cuMemAlloc_v2(&handle, 6 * kMebibyte);  // site: plugin
  cublasCreate_v2(&handle);
}
