#include "binaries/binary.hpp"

#include "binaries/demangle.hpp"

namespace vramwhy {

void Binary::add_symbols(const ElfFile& file, unsigned table_type) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != table_type) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      const char* name = elf_strptr(file.get(), header.sh_link, symbol.st_name);
      if (name != nullptr) symbols_.add(symbol.st_value, symbol.st_value + symbol.st_size, name);
    }
  }
}

void Binary::load() {
  loaded_ = true;
  const bool has_own_lines = file_->has_section(".debug_info");
  if (want_lines_ && !has_own_lines) debug_file_ = file_->open_debug_file();
  add_symbols(debug_file_ ? *debug_file_ : *file_, SHT_SYMTAB);
  add_symbols(*file_, SHT_DYNSYM);  // last, so that a public name wins over its aliases
  symbols_.sort();
  if (want_lines_ && (has_own_lines || debug_file_)) lines_.emplace(debug_file_ ? *debug_file_ : *file_);
}

std::vector<SourceFrame> Binary::frames_at(uint64_t address) {
  if (!loaded_) load();
  std::vector<SourceFrame> frames = lines_ ? lines_->at(address) : std::vector<SourceFrame>();
  if (frames.empty()) frames.emplace_back();
  // The symbol has the namespace, which DWARF leaves out of a local function's name.
  if (const char* const* symbol = symbols_.find(address)) frames.back().function = short_name(*symbol);
  return frames;
}

}  // namespace vramwhy
