#include "binaries/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

namespace vramwhy {
namespace {

constexpr std::string_view kDebugRoot = "/usr/lib/debug";

std::string path_by_build_id(std::string_view id) {
  std::string path = std::string(kDebugRoot) + "/.build-id/";
  for (size_t i = 0; i < id.size(); ++i) {
    const auto byte = static_cast<unsigned char>(id[i]);
    path += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    if (i == 0) path += '/';
  }
  return path + ".debug";
}

std::string real_folder(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(path.c_str(), nullptr), std::free);
  const std::string resolved = real ? real.get() : path;
  return resolved.substr(0, resolved.rfind('/') + 1);
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  elf_version(EV_CURRENT);
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return nullptr;
  struct stat status {};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  Elf* elf = regular ? elf_begin(descriptor, ELF_C_READ_MMAP, nullptr) : nullptr;
  const bool usable = elf_kind(elf) == ELF_K_ELF && elf_cntl(elf, ELF_C_FDREAD) == 0;
  close(descriptor);
  if (usable) return std::make_unique<ElfFile>(elf, path);
  elf_end(elf);
  return nullptr;
}

Bytes ElfFile::bytes_at(uint64_t address) const {
  size_t size = 0;
  const char* start = elf_rawfile(elf_, &size);
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    const uint64_t within = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz && segment.p_offset + within < size)
      return std::string_view(start, size).substr(segment.p_offset + within, segment.p_filesz - within);
  }
  return {};
}

std::string_view ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size > 0 ? std::string_view(static_cast<const char*>(bytes), size) : std::string_view();
}

bool ElfFile::has_section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    const char* found =
        gelf_getshdr(section, &header) == nullptr ? nullptr : elf_strptr(elf_, names, header.sh_name);
    if (found != nullptr && name == found) return true;
  }
  return false;
}

bool ElfFile::has_interpreter() const {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

std::unique_ptr<ElfFile> ElfFile::open_debug_file() const {
  std::vector<std::string> candidates;
  if (!build_id().empty()) candidates.push_back(path_by_build_id(build_id()));
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(elf_, &checksum)) {
    const std::string folder = real_folder(path_);
    candidates.insert(candidates.end(),
                      {folder + link, folder + ".debug/" + link, std::string(kDebugRoot) + folder + link});
  }
  for (const std::string& candidate : candidates) {
    auto file = open(candidate);
    if (file && file->build_id() == build_id() && file->has_section(".debug_info")) return file;
  }
  return nullptr;
}

}  // namespace vramwhy
