// Hooks the malloc family, over whichever allocator comes next.
#include "recorder/hooks/heap.hpp"

#include <dlfcn.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "recorder/dormancy.hpp"
#include "recorder/hooks/process.hpp"
#include "recorder/hooks/sanitizer.hpp"
#include "recorder/python/interpreter.hpp"
#include "recorder/real_symbols.hpp"
#include "recorder/stack/capture.hpp"

namespace vramwhy::recorder {
namespace {

Next<void*(size_t)> real_malloc("malloc");
Next<void(void*)> real_free("free");
Next<void*(size_t, size_t)> real_calloc("calloc");
Next<void*(void*, size_t)> real_realloc("realloc");
Next<int(void**, size_t, size_t)> real_posix_memalign("posix_memalign");
Next<void*(size_t, size_t)> real_aligned_alloc("aligned_alloc");
Next<void*(size_t, size_t)> real_memalign("memalign");
Next<void*(size_t)> real_valloc("valloc");
Next<void*(size_t)> real_pvalloc("pvalloc");

std::atomic<bool> resolved{false};
std::atomic<void* (*)(size_t)> fast_malloc{nullptr};  // null until resolved, and under a sanitizer
thread_local bool resolving = false;

// The latest large blocks, by a hash of their address, which is negated as in RecordedBlocks.
struct LargeBlock {
  std::atomic<uint64_t> negated_address, bytes;
};
std::array<LargeBlock, 61> large_blocks;
LargeBlock& place_of_large(uint64_t address) { return large_blocks[address % large_blocks.size()]; }

thread_local uint64_t frees_in_a_row = 0;

// How much the thread is letting go of: a large block, or now and then what a run of samples stands for.
uint64_t bytes_released_with(uint64_t address) {
  constexpr uint64_t kShortestRun = 16;
  if (LargeBlock& large = place_of_large(address); large.negated_address.load() == -address)
    return large.bytes.exchange(0);
  const bool is_due = ++frees_in_a_row >= kShortestRun && std::has_single_bit(frees_in_a_row);
  return is_due ? frees_in_a_row * sampler::state.interval : 0;
}

__attribute__((noinline)) bool resolve() {
  // Before glibc 2.34, dlsym allocates room for an error, and does without if it gets none.
  if (resolving) return false;
  resolving = true;
  real_free.get();
  real_malloc.get();
  if (!has_sanitizer()) fast_malloc = real_malloc.get();
  real_calloc.get();
  real_realloc.get();
  resolving = false;
  resolved.store(true, std::memory_order_release);
  const Recording starts_before_the_allocator_maps_its_first_memory;
  return true;
}

bool ready() { return resolved.load(std::memory_order_acquire) || resolve(); }

template <class Function, class... Arguments>
__attribute__((always_inline)) inline void* forward(const char* name, size_t bytes, Next<Function>& real,
                                                    Arguments... arguments) {
  return has_sanitizer() ? real(arguments...) : note_allocation(name, real(arguments...), bytes);
}

__attribute__((noinline)) void* allocate_and_record(size_t bytes) {
  if (!ready()) return nullptr;
  if (has_sanitizer()) return real_malloc(bytes);
  void* block = real_malloc(bytes);
  record_allocation("malloc", block, bytes);
  return block;
}

__attribute__((noinline)) void record_and_release(void* block) {
  if (block == nullptr || !ready()) return;
  note_free(block);
  real_free(block);
}

void on_sanitizer_alloc(const void* block, size_t bytes) {
  if (sampler::can_skip(bytes)) return;
  record_allocation("malloc", block, bytes);
  hide_frames_from_sanitizer();
}

void on_sanitizer_free(const void* block) {
  if (note_free(block)) hide_frames_from_sanitizer();
}

}  // namespace

__attribute__((noinline)) void record_allocation(const char* function, const void* block, size_t bytes) {
  if (dormancy::absorbs_allocation(bytes)) return;
  const Recording recording;
  const sampler::Choice choice = recording ? sampler::choose(bytes) : sampler::Choice{};
  if (!choice.record) return;
  frees_in_a_row = 0;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const PackedEvent event =
      block == nullptr ? PackedEvent::of(event::Failure{ObjectKind::HeapBlock, ENOMEM, bytes, kNoGpu, 0, 1})
                       : PackedEvent::of(event::Create{ObjectKind::HeapBlock, address, bytes, kNoGpu, 0, 0,
                                                       choice.interval});
  if (block != nullptr) recorded_blocks.insert(address);
  if (bytes >= kLargeBytes) {
    place_of_large(address).bytes.store(bytes);
    place_of_large(address).negated_address.store(-address);
  }
  recording.write_alone({event.type, 0, 0, capture_stack(recording), recording.name(function), event.words});
}

// The stack shows whether a library's destroy function ran, which says nothing of a Python line.
__attribute__((noinline)) bool record_free(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!recorded_blocks.erase(address)) return false;
  if (dormancy::absorbs_free(address)) return true;
  if (const Recording recording; recording) {
    await_reading_of_peak(bytes_released_with(address));
    python::notice_shutdown(recording);
    recording.write_alone(
        PackedEvent::of(event::Release{ObjectKind::HeapBlock, address},
                        python::is_present() ? 0 : capture_stack(recording, Frames::NativeOnly)));
  }
  return true;
}

// Most calls end in a jump to the real function, with no frame of ours.
__attribute__((hot)) void* allocate(size_t bytes) {
  auto* real = fast_malloc.load(std::memory_order_relaxed);
  return real != nullptr && sampler::can_skip(bytes) ? real(bytes) : allocate_and_record(bytes);
}

__attribute__((hot)) void release(void* block) {
  if (real_free.known() == nullptr || recorded_blocks.may_hold(reinterpret_cast<uintptr_t>(block)))
    return record_and_release(block);
  real_free.known()(block);
}

void describe_allocator(const Recording& recording) {
  // libc has called calloc by now, so whatever passes its calls on has reached the hooks. That tells nothing
  // of a replacement for malloc alone.
  void* calloc_ahead = find_ahead("calloc");
  void* ahead = calloc_ahead == nullptr ? find_ahead("malloc") : resolved ? nullptr : calloc_ahead;
  if (Dl_info library{};
      dladdr(ahead != nullptr ? ahead : reinterpret_cast<void*>(real_malloc.get()), &library) != 0)
    recording.write_fact(FactKind::Allocator, library.dli_fname);
  const bool is_seen =
      has_sanitizer() ? __sanitizer_install_malloc_and_free_hooks(on_sanitizer_alloc, on_sanitizer_free) != 0
                      : resolved && ahead == nullptr;
  if (!is_seen) {
    recording.write_blind_spot("heap blocks",
                               "the program has a malloc of its own, or one preloaded ahead of the recorder; "
                               "only the memory that it maps is seen");
  }
}

VRAMWHY_EXPORT __attribute__((flatten, hot)) void* malloc(size_t bytes) noexcept { return allocate(bytes); }

VRAMWHY_EXPORT __attribute__((flatten, hot)) void free(void* block) noexcept { release(block); }

VRAMWHY_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return ready() ? forward("calloc", count * size, real_calloc, count, size) : nullptr;
}

VRAMWHY_EXPORT void* realloc(void* block, size_t bytes) noexcept {
  if (!ready()) return nullptr;
  if (has_sanitizer()) return real_realloc(block, bytes);
  const bool was_recorded = note_free(block);
  void* moved = real_realloc(block, bytes);
  if (was_recorded && moved == nullptr && bytes != 0) {  // the old block lives on
    recorded_blocks.insert(reinterpret_cast<uintptr_t>(block));
    if (const Recording recording; recording)
      recording.write_alone(PackedEvent::of(event::Failure{ObjectKind::HeapBlock, ENOMEM, 0, kNoGpu, 1}));
  }
  return note_allocation("realloc", moved, bytes);
}

VRAMWHY_EXPORT int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  if (has_sanitizer()) return real_posix_memalign(block, alignment, bytes);
  const int status = real_posix_memalign(block, alignment, bytes);
  if (status != EINVAL) note_allocation("posix_memalign", status == 0 ? *block : nullptr, bytes);
  return status;
}

VRAMWHY_EXPORT void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return forward("aligned_alloc", bytes, real_aligned_alloc, alignment, bytes);
}

VRAMWHY_EXPORT void* memalign(size_t alignment, size_t bytes) noexcept {
  return forward("memalign", bytes, real_memalign, alignment, bytes);
}

VRAMWHY_EXPORT void* valloc(size_t bytes) noexcept { return forward("valloc", bytes, real_valloc, bytes); }

VRAMWHY_EXPORT void* pvalloc(size_t bytes) noexcept { return forward("pvalloc", bytes, real_pvalloc, bytes); }

}  // namespace vramwhy::recorder
