#include <cstdlib>

extern "C" void* trade(void* block) {
  std::free(block);
  return std::malloc(256 << 10);
}
