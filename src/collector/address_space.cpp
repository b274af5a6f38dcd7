#include "collector/address_space.hpp"

#include <fmt/core.h>
#include <filesystem>

#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

bool is_same_build(const ElfFile& file, std::string_view padded_id) {
  std::string id(file.build_id());
  id.resize(padded_id.size());
  return id == padded_id || padded_id.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

LoadedFile& FileCache::open(int pid, const std::string& path, const event::LibraryLoad& load) {
  const std::string build_id(load.build_id.begin(), load.build_id.end());
  const auto [entry, added] =
      files_.try_emplace(fmt::format("{}{}{}", build_id, load.end - load.start, path));
  LoadedFile& file = entry->second;
  if (!added) return file;
  file.path = symbols_.string(path);
  file.is_recorder = file_name(path).starts_with("libvramwhy-recorder");
  std::error_code missing;
  const std::string target = std::filesystem::canonical(path, missing).filename();
  if (target != file_name(path) && path.find(".so") != std::string::npos) file.versioned_name = target;
  // The others are for a process with its own root, and for an executable that has been deleted.
  for (const std::string& candidate :
       {path, fmt::format("/proc/{}/root/{}", pid, path), fmt::format("/proc/{}/exe", pid)}) {
    auto elf = ElfFile::open(candidate);
    if (!elf || !is_same_build(*elf, build_id) || (candidate.ends_with("/exe") && elf->build_id().empty()))
      continue;
    file.binary.emplace(std::move(elf), !is_runtime_library(path));
    break;
  }
  return file;
}

const std::vector<FrameId>& AddressSpace::frames_at(uint64_t return_address) {
  static const std::vector<FrameId> no_frames;
  const auto after = libraries_.upper_bound(return_address);
  if (after == libraries_.begin()) return no_frames;
  const Library& library = std::prev(after)->second;
  LoadedFile& file = *library.file;
  if (return_address >= library.end || file.is_recorder) return no_frames;

  const uint64_t offset = return_address - 1 - library.bias;  // inside the call, not after it
  const auto [entry, added] = file.frames.try_emplace(offset);
  if (!added) return entry->second;
  const std::vector<SourceFrame> found =
      file.binary ? file.binary->frames_at(offset) : std::vector<SourceFrame>(1);
  for (auto frame = found.rbegin(); frame != found.rend(); ++frame) {
    entry->second.push_back(
        symbols_.frame({frame == found.rbegin() ? FrameKind::Native : FrameKind::Inlined, file.path, offset,
                        symbols_.string(frame->function), symbols_.string(frame->file),
                        static_cast<uint64_t>(frame->line)}));
  }
  return entry->second;
}

StackId AddressSpace::symbolise(std::span<const uint64_t> addresses) {
  StackId stack = 0;
  for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
    for (const FrameId frame : frames_at(*address)) stack = symbols_.stack(stack, frame);
  }
  return stack;
}

}  // namespace vramwhy
