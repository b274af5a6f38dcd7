#include "binaries/cuda/jit_cache.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace vramwhy;
  try {
    const jit_cache::Entry entry = jit_cache::read_entry(Bytes({data, size}));
    jit_cache::fingerprint(entry.ptx);
    if (is_ptx(entry.ptx)) target_of_ptx(entry.ptx);
    target_of_cubin(entry.cubin);
    read_cubin(entry.cubin);
  } catch (const Damaged&) {
    return 0;
  }
  return 0;
}
