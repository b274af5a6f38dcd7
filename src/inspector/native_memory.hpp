#pragma once

#include <sys/uio.h>

#include <array>

#include "inspector/heap_pages.hpp"

namespace vramwhy::inspector {

// Reads memory that the GIL does not guard, or that may not be there at all. The kernel copies each page, so
// a bad address reads as zero.
class NativeMemory {
 public:
  // With `only`, other pages read as zero too.
  explicit NativeMemory(HeapPages* only = nullptr) : only_(only) {}

  static bool may_be_address(uint64_t word) { return word >= 1 << 16 && word < uint64_t{1} << 48; }

  uint64_t word(uint64_t address, size_t index = 0) {
    address += 8 * index;
    const Page* page = address % 8 == 0 ? page_of(address) : nullptr;
    return page == nullptr ? 0 : page->words[address % kPageBytes / 8];
  }

  char letter(uint64_t address) { return static_cast<char>(word(address & ~uint64_t{7}) >> address % 8 * 8); }

  // The size of the block of glibc's malloc that starts here, by its header. 0 if there seems to be none.
  uint64_t bytes_at(uint64_t address) {
    constexpr uint64_t kFlags = 7, kLargest = uint64_t{1} << 32;
    const uint64_t chunk = word(address - 8) & ~kFlags;
    return address % 16 != 0 || chunk % 16 != 0 || chunk < 32 || chunk > kLargest ? 0 : chunk - 8;
  }

  // Likewise, but the next block's header must be sound too, and say that this one is in use.
  uint64_t bytes_in_use_at(uint64_t address) {
    constexpr uint64_t kPreviousInUse = 1, kMapped = 2, kHeaderBytes = 16;
    const uint64_t bytes = bytes_at(address), next = address + bytes + 8;
    if (bytes == 0) return 0;
    const bool is_in_use = (word(address - 8) & kMapped) != 0
                               ? address % kPageBytes == kHeaderBytes && next % kPageBytes == kHeaderBytes
                               : bytes_at(next) != 0 && (word(next - 8) & kPreviousInUse) != 0;
    return is_in_use ? bytes : 0;
  }

 private:
  static constexpr size_t kPageBytes = 4096, kPages = 2039;
  struct Page {
    uint64_t start;
    bool is_readable;
    std::array<uint64_t, kPageBytes / 8> words;
  };

  const Page* page_of(uint64_t address) {
    constexpr uint64_t kCostOfACopy = 64;
    if (!may_be_address(address) || !pages_.resize(kPages)) return nullptr;
    Page& page = pages_[address / kPageBytes % kPages];
    if (const uint64_t start = address - address % kPageBytes; page.start != start) {
      const iovec copy{page.words.data(), kPageBytes}, original{reinterpret_cast<void*>(start), kPageBytes};
      page.start = start;
      page.is_readable = (only_ == nullptr || only_->contains(start)) &&
                         kernel::call(SYS_process_vm_readv, pid_, &copy, 1, &original, 1, 0) == kPageBytes;
      allowance.step(kCostOfACopy);
    }
    return page.is_readable ? &page : nullptr;
  }

  HeapPages* only_;
  long pid_ = kernel::call(SYS_getpid);
  List<Page> pages_;
};

}  // namespace vramwhy::inspector
