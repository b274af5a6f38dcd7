#pragma once

#include <optional>

#include "binaries/source_lines.hpp"

namespace vramwhy {

// An executable or library, and what its addresses mean. Its tables are read on first use.
class Binary {
 public:
  Binary(std::unique_ptr<ElfFile> file, bool want_lines) : file_(std::move(file)), want_lines_(want_lines) {}

  // Innermost first; all but the last are inlined. Never empty, though all of a frame may be unknown.
  std::vector<SourceFrame> frames_at(uint64_t address);

  [[nodiscard]] const ElfFile& file() const { return *file_; }

 private:
  void load();
  void add_symbols(const ElfFile& file, unsigned table_type);

  std::unique_ptr<ElfFile> file_, debug_file_;
  bool want_lines_;
  bool loaded_ = false;
  AddressRanges<const char*> symbols_;
  std::optional<SourceLines> lines_;
};

}  // namespace vramwhy
