#pragma once

#include <link.h>

#include "recorder/recording.hpp"

namespace vramwhy::recorder {

struct Extent {
  uintptr_t start, end;

  [[nodiscard]] bool contains(const void* address) const {
    const auto value = reinterpret_cast<uintptr_t>(address);
    return value >= start && value < end;
  }
};

Extent extent_of(const dl_phdr_info& library);

// Calls `visit` for each loaded library, under the loader's lock, until it returns true.
template <class Visitor>
bool for_each_library(Visitor visit) {
  const auto callback = [](dl_phdr_info* info, size_t, void* visitor) {
    return (*static_cast<Visitor*>(visitor))(*info) ? 1 : 0;
  };
  return dl_iterate_phdr(callback, &visit) != 0;
}

// Tells the collector what was loaded and unloaded since the last call. dlopen cannot be wrapped,
// because it searches by its caller's address.
void report_library_changes(const Recording& recording);

// Changes whenever a library has been unloaded, after which an address may mean other code.
uint64_t unload_generation();

}  // namespace vramwhy::recorder
