// Takes host memory in every way.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <fstream>
#include <new>
#include <random>
#include <thread>

#include "loops.hpp"

namespace {

constexpr size_t kBytes = 8 * kMebibyte;
constexpr int kAccess = PROT_READ | PROT_WRITE, kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

void heap() {
  void* block = nullptr;
  touch(std::malloc(kBytes), kBytes);                               // site: malloc
  touch(std::calloc(kBytes, 1), kBytes);                            // site: calloc
  touch(std::realloc(touch(std::malloc(99), 99), kBytes), kBytes);  // site: realloc
  touch(std::aligned_alloc(64, kBytes), kBytes);                    // site: aligned_alloc
  touch(memalign(64, kBytes), kBytes);                              // site: memalign
  EXPECT(posix_memalign(&block, 64, kBytes) == 0);                  // site: posix_memalign
  touch(block, kBytes);
  touch(new char[kBytes], kBytes);                                 // site: new
  touch(new (std::nothrow) char[kBytes], kBytes);                  // site: nothrow
  touch(operator new (kBytes, std::align_val_t{64}), kBytes);      // site: aligned-new
  delete[] static_cast<char*>(touch(new char[kBytes], kBytes));    // site: deleted
  touch(std::malloc(32 * kBytes), 1);                              // site: untouched
  for (int i = 0; i < 200'000; ++i) touch(std::malloc(160), 160);  // site: small
  vramwhy::mark("held");
}

void mappings() {
  auto* whole = static_cast<char*>(
      touch(mmap(nullptr, 3 * kBytes, kAccess, kPrivate, -1, 0), 3 * kBytes));  // site: mmap
  munmap(whole + kBytes, kBytes);
  EXPECT(munmap(whole + 1, kBytes) != 0);
  void* small = mmap(nullptr, 4096, kAccess, kPrivate, -1, 0);
  touch(mremap(small, 4096, kBytes, MREMAP_MAYMOVE), kBytes);                     // site: mremap
  const long raw = syscall(SYS_mmap, nullptr, kBytes, kAccess, kPrivate, -1, 0);  // site: syscall
  touch(reinterpret_cast<void*>(raw), kBytes);
  touch(sbrk(kBytes), kBytes);                                                       // site: sbrk
  touch(mmap(nullptr, kBytes, kAccess, MAP_SHARED | MAP_ANONYMOUS, -1, 0), kBytes);  // site: shared
  std::thread([] {
    std::array<char, 4 * kMebibyte> frame;
    touch(frame.data(), frame.size());
    vramwhy::mark("held");
  }).join();
}

size_t resident_bytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

// Arguments: the least and most size, one in how many is kept, and whether a thread does it.
void trim() {
  const size_t least = std::stoul(scenario_arguments.at(0)), most = std::stoul(scenario_arguments.at(1)),
               kept = std::stoul(scenario_arguments.at(2));
  const auto fragment = [&] {
    std::mt19937 random(1);
    std::vector<void*> blocks(300 * kMebibyte / (least + most));
    for (void*& block : blocks) {
      const size_t bytes = least + random() % (most - least + 1);
      block = touch(std::malloc(bytes), bytes);
    }
    for (size_t i = 0; i + 1 < blocks.size(); ++i) {
      if (i % kept != 0) std::free(blocks[i]);
    }
  };
  scenario_arguments.size() > 3 ? std::thread(fragment).join() : fragment();
  vramwhy::mark("freed");
  if (std::getenv("NO_TRIM") != nullptr) return;
  const size_t before = resident_bytes();
  malloc_trim(0);
  std::printf("%ld\n", static_cast<long>(before - resident_bytes()));
}

void small_blocks_at_exit() {
  std::vector<void*> blocks(1'000'000);
  for (void*& block : blocks) block = touch(std::malloc(100), 100);  // site: node
  for (void* block : blocks) std::free(block);
}

void failing_new() {
  static int calls = 0;
  std::set_new_handler([] {
    if (++calls == 2) std::set_new_handler(nullptr);
  });
  try {
    touch(new char[size_t{1} << 50], 1);  // site: too-large
  } catch (const std::bad_alloc&) {
    std::printf("bad_alloc after %d\n", calls);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {{"heap", heap},
                       {"mappings", mappings},
                       {"trim", trim},
                       {"small-blocks-at-exit", small_blocks_at_exit},
                       {"failing-new", failing_new}});
}
