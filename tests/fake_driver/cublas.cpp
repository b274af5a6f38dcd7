#include "fake_api.hpp"

#ifdef OLD_VERSION
constexpr size_t kWorkspaceBytes = 8 * kMebibyte;
#else
constexpr size_t kWorkspaceBytes = 32 * kMebibyte;
#endif

int cublasCreate_v2(Handle* handle) { return cuMemAlloc_v2(handle, kWorkspaceBytes); }
int cublasDestroy_v2(Handle handle) { return cuMemFree_v2(handle); }
