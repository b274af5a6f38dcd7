#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace vramwhy {

// Indices into a trace's tables. 0 is the empty string, no frame and the empty stack.
using StringId = uint64_t;
using FrameId = uint64_t;
using StackId = uint64_t;

// Process images are numbered from 0 in the order of their ProcessStart events.
using ImageId = uint32_t;

enum class FrameKind : uint64_t {
  Native,
  Inlined,
  Python,
  ThreadStart,  // the frames outside it are those that started the thread
  Element,      // outermost in its thread: the GStreamer element at work, by its id in `offset`
};

struct Frame {
  FrameKind kind;
  StringId library;  // its path
  uint64_t offset;   // the address as the library's own symbols give it
  StringId function, file;
  uint64_t line;

  auto operator<=>(const Frame&) const = default;
};

// Stacks share their callers, as a tree. A caller's id is always lower.
struct StackNode {
  StackId caller;
  FrameId frame;
};

// The tables that make a trace readable on any machine.
struct Symbols {
  std::deque<std::string> strings{""};  // a deque, so that views stay valid as it grows
  std::deque<Frame> frames{Frame{}};
  std::vector<StackNode> stacks{StackNode{}};

  [[nodiscard]] std::string_view text(StringId id) const { return strings[id]; }

  // Innermost first.
  [[nodiscard]] std::vector<const Frame*> frames_of(StackId stack) const;
};

// Fills Symbols without duplicates.
class SymbolBuilder {
 public:
  StringId string(std::string_view text);
  FrameId frame(const Frame& frame);
  StackId stack(StackId caller, FrameId frame);

  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

 private:
  Symbols symbols_;
  std::unordered_map<std::string_view, StringId> string_ids_{{"", 0}};
  std::map<Frame, FrameId> frame_ids_;
  std::unordered_map<uint64_t, StackId> stack_ids_;
};

inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace vramwhy
