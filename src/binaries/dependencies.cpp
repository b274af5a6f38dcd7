#include "binaries/dependencies.hpp"

#include <glob.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>

#include "binaries/elf_sections.hpp"
#include "binaries/mapped_file.hpp"

namespace vramwhy {
namespace {

using Folders = std::vector<std::string>;

struct Linkage {
  uint16_t machine;
  std::vector<std::string> needed;
  Folders rpath, runpath;
};

void add_folders(std::string list, const std::string& origin, Folders& folders) {
  for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
    for (size_t at = 0; (at = list.find(token, at)) != std::string::npos; at += origin.size())
      list.replace(at, token.size(), origin);
  }
  std::istringstream stream(list);
  for (std::string folder; std::getline(stream, folder, ':');)
    folders.push_back(folder.empty() ? "." : folder);
}

// Nothing if it cannot be read.
std::optional<Linkage> read_linkage(const std::string& path) try {
  const MappedFile file(path);
  const Bytes bytes = file.bytes();
  if (!is_elf64(bytes)) return std::nullopt;
  Linkage linkage{bytes.read<Elf64_Ehdr>(0).e_machine};
  const std::string origin = std::filesystem::canonical(path).parent_path();
  const std::vector<ElfSection> sections = sections_of(bytes);
  for (const ElfSection& section : sections) {
    if (section.header.sh_type != SHT_DYNAMIC) continue;
    const Bytes table = section.content(bytes), names = sections.at(section.header.sh_link).content(bytes);
    for (uint64_t at = 0; at < table.size(); at += sizeof(Elf64_Dyn)) {
      const auto entry = table.read<Elf64_Dyn>(at);
      if (entry.d_tag == DT_NEEDED) linkage.needed.emplace_back(names.text_at(entry.d_un.d_val));
      if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH) {
        add_folders(std::string(names.text_at(entry.d_un.d_val)), origin,
                    entry.d_tag == DT_RPATH ? linkage.rpath : linkage.runpath);
      }
    }
  }
  return linkage;
} catch (const std::exception&) {
  return std::nullopt;
}

void add_configured(const std::string& pattern, int depth, Folders& folders) {
  constexpr int kDeepestInclude = 4;
  glob_t matches{};
  if (depth <= kDeepestInclude) glob(pattern.c_str(), 0, nullptr, &matches);
  for (size_t i = 0; i < matches.gl_pathc; ++i) {
    std::ifstream file(matches.gl_pathv[i]);
    for (std::string line; std::getline(file, line);) {
      std::string first, second;
      std::istringstream(line) >> first >> second;
      if (first == "include") add_configured(std::filesystem::path("/etc") / second, depth + 1, folders);
      if (first.starts_with('/')) folders.push_back(first);
    }
  }
  globfree(&matches);
}

}  // namespace

Dependencies dependencies_of(const std::string& path) {
  Folders from_environment, of_system;
  if (const char* list = std::getenv("LD_LIBRARY_PATH")) add_folders(list, "", from_environment);
  add_configured("/etc/ld.so.conf", 0, of_system);
  add_folders("/lib64:/usr/lib64:/lib:/usr/lib", "", of_system);

  Dependencies found;
  std::set<std::string> seen;
  std::deque<Linkage> waiting;
  if (auto root = read_linkage(path)) waiting.push_back(std::move(*root));
  for (; !waiting.empty(); waiting.pop_front()) {
    const Linkage& user = waiting.front();
    Folders folders = user.runpath.empty() ? user.rpath : Folders();
    for (const Folders& more : {from_environment, user.runpath, of_system})
      folders.insert(folders.end(), more.begin(), more.end());
    for (const std::string& name : user.needed) {
      const auto has_it = [&](const std::string& folder) {
        const std::string candidate = (std::filesystem::path(folder) / name).lexically_normal();
        auto library = read_linkage(candidate);
        if (!library || library->machine != user.machine) return false;
        library->rpath.insert(library->rpath.end(), user.rpath.begin(), user.rpath.end());  // it is inherited
        waiting.push_back(std::move(*library));
        found.paths.push_back(candidate);
        return true;
      };
      if (seen.insert(name).second && std::none_of(folders.begin(), folders.end(), has_it))
        found.missing.push_back(name);
    }
  }
  return found;
}

}  // namespace vramwhy
