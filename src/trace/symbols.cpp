#include "trace/symbols.hpp"

namespace vramwhy {

std::vector<const Frame*> Symbols::frames_of(StackId stack) const {
  std::vector<const Frame*> result;
  for (; stack != 0; stack = stacks[stack].caller) result.push_back(&frames[stacks[stack].frame]);
  return result;
}

StringId SymbolBuilder::string(std::string_view text) {
  if (const auto found = string_ids_.find(text); found != string_ids_.end()) return found->second;
  const StringId id = symbols_.strings.size();
  string_ids_.emplace(symbols_.strings.emplace_back(text), id);
  return id;
}

FrameId SymbolBuilder::frame(const Frame& frame) {
  const auto [entry, added] = frame_ids_.try_emplace(frame, symbols_.frames.size());
  if (added) symbols_.frames.push_back(frame);
  return entry->second;
}

StackId SymbolBuilder::stack(StackId caller, FrameId frame) {
  const auto [entry, added] = stack_ids_.try_emplace(caller << 32 | frame, symbols_.stacks.size());
  if (added) symbols_.stacks.push_back({caller, frame});
  return entry->second;
}

}  // namespace vramwhy
