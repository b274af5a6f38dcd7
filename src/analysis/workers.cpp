#include "analysis/workers.hpp"

namespace vramwhy {

// From the last stack back, since a spawned worker spends most of its first on imports.
std::string_view worker_name_of(const TraceIndex& index, ImageId image) {
  const Symbols& symbols = index.trace().symbols();
  const auto& stacks = index.history(image).stacks;
  for (size_t back = 1; image != 0 && back <= stacks.size(); back += 1 + back / 8) {
    for (const Frame* frame : symbols.frames_of(stacks[stacks.size() - back].stack)) {
      const std::string_view name =
          frame->kind == FrameKind::Python ? worker_name_of(symbols.text(frame->file)) : "";
      if (!name.empty()) return name;
    }
  }
  return index.at_end()[image].facts().forked ? "forked worker" : "";
}

}  // namespace vramwhy
