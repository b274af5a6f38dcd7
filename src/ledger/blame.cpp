#include "ledger/blame.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

constexpr size_t kMaxCallers = 3;

// How good a frame is to blame, from not at all to best.
enum class Standing { Runtime, ThirdParty, UsersLibrary, UsersExecutable, UsersLine };

struct JudgedFrame {
  const Frame* frame;
  std::string_view library, function;
  Standing standing;
};

Standing standing_of(const Frame& frame, const Symbols& symbols, StringId executable) {
  const std::string_view library = symbols.text(frame.library);
  const std::string_view file = symbols.text(frame.file);
  if (is_runtime_library(library)) return Standing::Runtime;
  if ((frame.library != executable && is_third_party_library(library)) || is_third_party_source(file) ||
      is_third_party_function(symbols.text(frame.function))) {
    return Standing::ThirdParty;
  }
  if (!file.empty()) return Standing::UsersLine;
  return frame.library == executable ? Standing::UsersExecutable : Standing::UsersLibrary;
}

// A statically linked CUDA runtime or library lies in the user's binary. Everything of that binary
// from its public function inwards is not the user's.
void discount_static_libraries(std::vector<JudgedFrame>& frames) {
  for (size_t outer = 0; outer < frames.size(); ++outer) {
    if (frames[outer].frame->file != 0) continue;
    const bool runtime = is_cuda_runtime_function(frames[outer].function);
    if (!runtime && product_of_function(frames[outer].function).empty()) continue;
    for (size_t i = 0; i <= outer; ++i) {
      if (frames[i].library != frames[outer].library || frames[i].frame->file != 0) continue;
      frames[i].standing = std::min(frames[i].standing, runtime ? Standing::Runtime : Standing::ThirdParty);
    }
  }
}

Site site_of(const JudgedFrame& judged, const Symbols& symbols) {
  const std::string_view binary = file_name(judged.library);
  const bool unnamed = judged.function.empty() && judged.frame->file == 0;
  return {unnamed ? fmt::format("{}+{:#x}", binary, judged.frame->offset) : std::string(judged.function),
          std::string(symbols.text(judged.frame->file)), judged.frame->line, std::string(binary)};
}

// The owner is the innermost binary that is more than a go-between. A product's inner libraries count as
// the one that the caller sees.
void find_owner(const std::vector<JudgedFrame>& frames, Blame& blame) {
  for (const JudgedFrame& frame : frames) {
    if (frame.standing == Standing::Runtime || frame.library.empty()) continue;
    const std::string_view product = product_of_library(frame.library);
    if (!blame.owner.empty() && frame.library != blame.owner && (product.empty() || product != blame.product))
      break;
    blame.owner = frame.library;
    if (!product.empty()) blame.product = product;
    if (blame.product.empty() && frame.frame->file == 0) blame.product = product_of_function(frame.function);
  }
  if (blame.owner.empty() && !frames.empty())
    blame.owner = frames.front().library;  // the driver's own thread
}

// A product's public function says more than the framework's function that led to it.
std::string_view find_entry(const std::vector<JudgedFrame>& frames, size_t site) {
  std::string_view nearest;
  for (size_t i = site; i-- > 0;) {
    const JudgedFrame& frame = frames[i];
    if (!product_of_function(frame.function).empty()) return frame.function;
    const bool public_runtime = frame.function.starts_with("cu") || frame.function.starts_with("gl") ||
                                frame.function.starts_with("egl") ||
                                frame.library.find("/libc.so") != std::string_view::npos;
    const bool in_other_code =
        frame.library != frames[std::min(site, frames.size() - 1)].library || frame.frame->file == 0;
    const bool nameable =
        frame.standing == Standing::Runtime ? public_runtime : !is_third_party_function(frame.function);
    if (nearest.empty() && in_other_code && nameable && !frame.function.starts_with("__"))
      nearest = frame.function;
  }
  return site < frames.size() ? nearest : std::string_view();
}

}  // namespace

bool is_released_by_destructor(const Blame& made, const Blame& released) {
  return !made.is_direct() && !made.python && made.owner == released.owner &&
         hands_something_over(made.entry) && !released.entry.empty() && released.entry != made.entry;
}

const Blame& Blamer::blame(StackId stack, StringId executable) {
  const auto [entry, added] = known_.try_emplace(stack << 32 | executable);
  Blame& blame = entry->second;
  if (!added) return blame;

  std::vector<JudgedFrame> frames;
  for (const Frame* frame : symbols_.frames_of(stack)) {
    const JudgedFrame& judged =
        frames.emplace_back(JudgedFrame{frame, symbols_.text(frame->library), symbols_.text(frame->function),
                                        standing_of(*frame, symbols_, executable)});
    if (file_name(judged.library).starts_with("libcuda.so") &&
        (!judged.function.empty() || blame.driver_call.empty())) {
      blame.driver_call = judged.function.empty() ? "the CUDA driver" : judged.function;
    }
    blame.graphics = blame.graphics || is_graphics_library(judged.library);
  }
  discount_static_libraries(frames);
  find_owner(frames, blame);

  const auto best = std::max_element(frames.begin(), frames.end(),
                                     [](const auto& a, const auto& b) { return a.standing < b.standing; });
  const bool has_site = best != frames.end() && best->standing >= Standing::UsersLibrary;
  blame.entry = find_entry(frames, has_site ? best - frames.begin() : frames.size());
  blame.from_allocator = !frames.empty() && is_allocator_library(frames.front().library);
  blame.loading = std::any_of(frames.begin(), has_site ? best : frames.end(), [&](const JudgedFrame& frame) {
    return frame.function == "dlopen" || symbols_.text(frame.frame->file).starts_with("<frozen importlib");
  });
  if (has_site) {
    blame.site = site_of(*best, symbols_);
    blame.python = best->frame->kind == FrameKind::Python;
    for (auto frame = best + 1; frame != frames.end() && blame.callers.size() < kMaxCallers; ++frame) {
      if (frame->standing == best->standing) blame.callers.push_back(site_of(*frame, symbols_));
    }
  }
  blame.origin =
      origins_.try_emplace({blame.site, blame.owner, blame.entry, blame.product}, origins_.size() + 1)
          .first->second;
  return blame;
}

}  // namespace vramwhy
