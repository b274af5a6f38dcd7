#include <algorithm>
#include <set>
#include <unordered_map>

#include "binaries/cuda/code_image.hpp"
#include "binaries/elf_sections.hpp"

namespace vramwhy {
namespace {

constexpr uint16_t kCudaMachine = 190;
constexpr uint8_t kEntryPoint = 0x10;  // in a symbol's st_other

constexpr uint32_t kUnknownFrame = UINT32_MAX;

// .nv.info is a list of records: a format, an attribute, and either a value or the size of what follows.
std::unordered_map<uint32_t, uint32_t> frames_by_symbol(Bytes info) {
  constexpr uint8_t kSized = 4, kFrameSize = 0x11, kStackWithCallees = 0x12;
  std::unordered_map<uint32_t, uint32_t> frames;
  for (uint64_t at = 0; at + 4 <= info.size();) {
    const uint64_t size = info.read<uint8_t>(at) == kSized ? info.read<uint16_t>(at + 2) : 0;
    const auto attribute = info.read<uint8_t>(at + 1);
    if (size == 8 && (attribute == kFrameSize || attribute == kStackWithCallees)) {
      uint32_t& frame = frames[info.read<uint32_t>(at + 4)];
      frame = std::max(frame, info.read<uint32_t>(at + 8));
    }
    at += 4 + size;
  }
  return frames;
}

}  // namespace

bool is_cubin(Bytes bytes) { return is_elf64(bytes) && bytes.read<Elf64_Ehdr>(0).e_machine == kCudaMachine; }

Target target_of_cubin(Bytes cubin) {
  constexpr uint8_t kFirstWithShiftedTarget = 8;
  constexpr uint32_t kOldAcceleratedFlag = 0x800;
  const auto header = cubin.read<Elf64_Ehdr>(0);
  if (header.e_ident[EI_ABIVERSION] >= kFirstWithShiftedTarget)
    return {CodeForm::Cubin, header.e_flags >> 8 & 0xff};
  return {CodeForm::Cubin, header.e_flags & 0xff, (header.e_flags & kOldAcceleratedFlag) != 0 ? 'a' : '\0'};
}

ImageContents read_cubin(Bytes cubin) {
  if (!is_cubin(cubin)) throw Damaged("an image is not the cubin that it claims to be");
  const std::vector<ElfSection> sections = sections_of(cubin);
  ImageContents contents;
  Bytes symbols, names, info;
  for (const auto& section : sections) {
    if (section.name.starts_with(".text") || section.name.starts_with(".nv.constant") ||
        section.name.starts_with(".nv.global"))
      contents.loaded_bytes += section.header.sh_size;
    if (section.name == ".nv.info") info = section.content(cubin);
    if (section.header.sh_type == SHT_SYMTAB && section.header.sh_link < sections.size()) {
      symbols = section.content(cubin);
      names = sections[section.header.sh_link].content(cubin);
    }
  }
  auto frames = frames_by_symbol(info);
  std::set<std::string_view> callers;
  for (uint32_t i = 0; i < symbols.size() / sizeof(Elf64_Sym); ++i) {
    const auto symbol = symbols.read<Elf64_Sym>(i * sizeof(Elf64_Sym));
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = names.text_at(symbol.st_name);
    const bool is_unknown = frames[i] == kUnknownFrame;
    if ((symbol.st_other & kEntryPoint) != 0)
      contents.kernels.push_back({name, symbol.st_size, is_unknown ? 0 : frames[i], is_unknown});
    // Only the device linker marks recursion. Otherwise all that shows is "$kernel$function", for each
    // function that was not inlined. The compiler's own helpers do not recurse.
    if (const size_t end = name.find('$', 1);
        name.starts_with('$') && end != std::string_view::npos && !name.substr(end).starts_with("$__"))
      callers.insert(name.substr(1, end - 1));
  }
  for (Kernel& kernel : contents.kernels)
    kernel.may_recurse = kernel.may_recurse || callers.contains(kernel.symbol);
  return contents;
}

}  // namespace vramwhy
