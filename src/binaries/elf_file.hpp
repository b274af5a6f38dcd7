#pragma once

#include <gelf.h>

#include <memory>
#include <string>
#include <string_view>

#include "binaries/bytes.hpp"

namespace vramwhy {

// An ELF file, mapped, so that it stays readable after it is deleted and holds no descriptor.
class ElfFile {
 public:
  // Null if it is missing or not ELF.
  static std::unique_ptr<ElfFile> open(const std::string& path);

  ElfFile(Elf* elf, std::string path) : elf_(elf), path_(std::move(path)) {}
  ~ElfFile() { elf_end(elf_); }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  [[nodiscard]] Elf* get() const { return elf_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // Raw bytes; empty if there is none.
  [[nodiscard]] std::string_view build_id() const;
  [[nodiscard]] bool has_section(std::string_view name) const;

  // What is loaded from that address to the end of its segment. Empty if the file does not hold it.
  [[nodiscard]] Bytes bytes_at(uint64_t address) const;

  // Whether the dynamic loader starts it, and so whether anything can be preloaded.
  [[nodiscard]] bool has_interpreter() const;

  // The file with its debug information, by build id or debug link. Null if none is installed.
  [[nodiscard]] std::unique_ptr<ElfFile> open_debug_file() const;

 private:
  Elf* elf_;
  std::string path_;
};

}  // namespace vramwhy
