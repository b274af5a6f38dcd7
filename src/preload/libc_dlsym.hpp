#pragma once

#include <dlfcn.h>

namespace vramwhy {

// No hook has a version, so asking for one passes them all by.
inline auto libc_dlsym() {
#if defined(__x86_64__)
  constexpr const char* kOldestVersion = "GLIBC_2.2.5";
#else
  constexpr const char* kOldestVersion = "GLIBC_2.17";
#endif
  return reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", kOldestVersion));
}

}  // namespace vramwhy
