#include "recorder/pools/pool_blocks.hpp"

#include "recorder/cuda/abi.hpp"
#include "recorder/cuda/driver.hpp"
#include "recorder/python/interpreter.hpp"
#include "recorder/stack/capture.hpp"

namespace vramwhy::recorder::pools {

void note_taken(const char* pool, int device, uint64_t address, uint64_t bytes) {
  if (const Recording recording; recording) {
    recording.write(event::Create{ObjectKind::PoolBlock, address, bytes, cuda::gpu_of(recording, device)},
                    capture_stack(recording), recording.name(pool));
  }
}

void note_returned(uint64_t address) {
  if (const Recording recording; recording) {
    const python::Reading python(recording);
    recording.write(
        event::Release{ObjectKind::PoolBlock, address, 0, 0, python && python.is_collecting() ? 1U : 0U});
  }
}

void note_refused(const char* pool, int device, uint64_t bytes) {
  if (const Recording recording; recording) {
    recording.write(event::Failure{ObjectKind::PoolBlock, cuda::abi::kOutOfMemory, bytes,
                                   cuda::gpu_of(recording, device), 0, 1},
                    capture_stack(recording), recording.name(pool));
  }
}

}  // namespace vramwhy::recorder::pools
