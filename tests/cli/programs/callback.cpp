// Native code between two Python frames.
#include <cstdlib>
#include <cstring>

extern "C" void call_back(void (*function)()) {
  function();  // site: calls-back
}

extern "C" void* native_allocation(size_t bytes) {
  return std::memset(std::malloc(bytes), 1, bytes);  // site: native
}
