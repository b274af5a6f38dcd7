#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <string>
#include <vector>

#include "binaries/address_ranges.hpp"
#include "binaries/elf_file.hpp"

namespace vramwhy {

struct SourceFrame {
  std::string function, file;
  int line = 0;
};

// Files, lines and inlined calls, from DWARF.
class SourceLines {
 public:
  explicit SourceLines(const ElfFile& file);
  ~SourceLines() { dwarf_end(dwarf_); }
  SourceLines(const SourceLines&) = delete;
  SourceLines& operator=(const SourceLines&) = delete;

  // Innermost first; all but the last are inlined. Empty if the address has no line.
  std::vector<SourceFrame> at(uint64_t address);

 private:
  const AddressRanges<Dwarf_Die>& functions_of(Dwarf_Die unit);

  Dwarf* dwarf_;
  // Indexed here because clang writes no address table, and libdw's search of a unit is linear.
  AddressRanges<Dwarf_Die> units_;
  std::map<Dwarf_Off, AddressRanges<Dwarf_Die>> functions_;
};

}  // namespace vramwhy
