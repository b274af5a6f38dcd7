#include "ledger/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

constexpr size_t kMaxCallers = 3, kUsualDepth = 256;

// A frame in one stack, where its neighbours may lower its standing.
struct StackFrame {
  const JudgedFrame* judged;
  Standing standing;

  const JudgedFrame* operator->() const { return judged; }
};
using Frames = std::span<StackFrame>;  // of one thread, innermost first

// A statically linked CUDA runtime or library lies in the user's binary. Everything of that binary
// from its public function inwards is not the user's.
void discount_static_libraries(Frames frames) {
  for (size_t outer = 0; outer < frames.size(); ++outer) {
    if (frames[outer]->has_file) continue;
    const bool runtime = frames[outer]->is_cuda_runtime;
    if (!runtime && frames[outer]->function_product.empty()) continue;
    for (size_t i = 0; i <= outer; ++i) {
      if (frames[i]->library != frames[outer]->library || frames[i]->has_file) continue;
      frames[i].standing = std::min(frames[i].standing, runtime ? Standing::Runtime : Standing::ThirdParty);
    }
  }
}

// A Python frame's binary is its package if it is installed, and otherwise its file.
std::string_view binary_of(const StackFrame& judged, const Symbols& symbols) {
  if (judged->kind != FrameKind::Python) return judged->library;
  const std::string_view file = symbols.text(judged->frame->file);
  constexpr std::string_view kInstalled = "-packages/";
  if (const size_t at = file.rfind(kInstalled); at != std::string_view::npos)
    return file.substr(0, file.find('/', at + kInstalled.size()));
  return judged.standing == Standing::ThirdParty ? "Python" : file;
}

Site site_of(const StackFrame& judged, const Symbols& symbols) {
  const std::string_view binary = file_name(binary_of(judged, symbols));
  const bool unnamed = judged->function.empty() && !judged->has_file;
  return {unnamed ? fmt::format("{}+{:#x}", binary, judged->frame->offset) : std::string(judged->function),
          std::string(symbols.text(judged->frame->file)), judged->frame->line, std::string(binary)};
}

// The owner is the innermost binary that is more than a go-between. A product's inner libraries count as
// the one that the caller sees.
void find_owner(Frames frames, const Symbols& symbols, Blame& blame) {
  for (const StackFrame& frame : frames) {
    if (frame->kind == FrameKind::Python) {
      if (blame.owner.empty()) blame.owner = binary_of(frame, symbols);
      break;
    }
    if (frame.standing == Standing::Runtime || frame->library.empty()) continue;
    const std::string_view product = frame->library_product;
    const bool through_glib =
        file_name(blame.owner).starts_with("libglib-") && file_name(frame->library).starts_with("libgst");
    if (!blame.owner.empty() && !through_glib && frame->library != blame.owner &&
        (product.empty() || product != blame.product))
      break;
    blame.owner = frame->library;
    if (!product.empty()) blame.product = product;
    if (blame.product.empty() && !frame->has_file) blame.product = frame->function_product;
  }
  if (blame.owner.empty() && !frames.empty())
    blame.owner = frames.front()->library;  // the driver's own thread
}

// A product's public function says more than the framework's function that led to it.
std::string_view find_entry(Frames frames, size_t site) {
  std::string_view nearest;
  for (size_t i = site; i-- > 0;) {
    const StackFrame& frame = frames[i];
    if (!frame->function_product.empty()) return frame->function;
    if (site < frames.size() && frames[site]->kind == FrameKind::Python) {
      if (nearest.empty()) nearest = frame->name_for_python;
      continue;
    }
    if (!nearest.empty()) continue;
    const bool public_runtime = frame->function.starts_with("cu") || frame->function.starts_with("gl") ||
                                frame->function.starts_with("egl") ||
                                frame->library.find("/libc.so") != std::string_view::npos;
    const bool in_other_code =
        frame->library != frames[std::min(site, frames.size() - 1)]->library || !frame->has_file;
    const bool nameable =
        frame.standing == Standing::Runtime ? public_runtime : !is_third_party_function(frame->function);
    if (in_other_code && nameable && !frame->function.starts_with("__")) nearest = frame->function;
  }
  return site < frames.size() ? nearest : std::string_view();
}

void find_circumstances(Frames frames, Blame& blame) {
  blame.from_allocator = !frames.empty() && is_allocator_library(frames.front()->library);
  blame.framework = framework_of_library(blame.owner);
  for (const StackFrame& frame : frames) {
    if (frame->is_loader) {
      blame.compiler = Compiler::None;  // it is only being loaded
      break;
    }
    if (blame.compiler != Compiler::None && frame->is_driver) break;
    if (blame.compiler == Compiler::None) blame.compiler = frame->compiler;
  }
  for (const StackFrame& frame : frames) {
    if (frame->is_driver && (!frame->function.empty() || blame.driver_call.empty())) {
      blame.driver_call = frame->function.empty() ? "the CUDA driver" : frame->function;
    }
    if (blame.framework == nullptr && blame.product.empty()) blame.framework = frame->framework;
    blame.backward = blame.backward || frame->is_backward;
    blame.graphics = blame.graphics || frame->is_graphics;
  }
}

void set_site(Frames frames, size_t site, const Symbols& symbols, Blame& blame) {
  blame.site = site_of(frames[site], symbols);
  blame.python = frames[site]->kind == FrameKind::Python;
  blame.entry = find_entry(frames, site);
  blame.callers.clear();
  for (size_t i = site + 1; i < frames.size() && blame.callers.size() < kMaxCallers; ++i) {
    if (frames[i].standing == frames[site].standing) blame.callers.push_back(site_of(frames[i], symbols));
  }
}

}  // namespace

bool is_released_by_destructor(const Blame& made, const Blame& released) {
  return !made.is_direct() && !made.python && made.owner == released.owner &&
         hands_something_over(made.entry) && takes_something_back(released.entry);
}

Blamer Blamer::by_stack() const {
  Blamer other(symbols_);
  other.keeps_stacks_ = true;
  other.elements_ = elements_;
  return other;
}

const Blame& Blamer::blame(StackId stack, StringId executable) {
  const auto [entry, added] = known_.try_emplace(stack << 32 | executable);
  Blame& blame = entry->second;
  if (!added) return blame;
  if (keeps_stacks_) blame.stack = stack;

  std::vector<StackFrame> all;
  all.reserve(kUsualDepth);
  std::vector<size_t> ends;
  uint64_t element = 0;
  for (StackId next = stack; next != 0; next = symbols_.stacks[next].caller) {
    const JudgedFrame& judged = judge_.judge(symbols_.stacks[next].frame, executable);
    if (judged.kind == FrameKind::ThreadStart) {
      ends.push_back(all.size());
    } else if (judged.kind == FrameKind::Element) {
      if (element == 0) element = judged.frame->offset;
    } else {
      all.push_back({&judged, judged.standing});
    }
  }
  ends.push_back(all.size());
  // One list for the thread itself, and one for each that started the one before.
  std::vector<Frames> threads;
  size_t begin = 0;
  for (const size_t end : ends) {
    discount_static_libraries(threads.emplace_back(all.data() + begin, end - begin));
    begin = end;
  }
  find_owner(threads.front(), symbols_, blame);
  find_circumstances(threads.front(), blame);

  Standing chosen = Standing::Runtime;
  for (const Frames& frames : threads) {
    const bool is_own = &frames == &threads.front();
    const auto best = std::max_element(frames.begin(), frames.end(),
                                       [](const auto& a, const auto& b) { return a.standing < b.standing; });
    const bool has_site = best != frames.end() && best->standing >= Standing::UsersLibrary;
    const bool loading = std::any_of(frames.begin(), has_site ? best : frames.end(),
                                     [](const StackFrame& frame) { return frame->loads; });
    if (is_own) blame.loading = loading;
    if (!has_site || (loading && !is_own) || best->standing <= chosen)
      continue;  // an import says nothing about what its threads do later
    set_site(frames, best - frames.begin(), symbols_, blame);
    blame.started_thread = !is_own;
    if (loading && blame.python) blame.entry = "import";
    chosen = best->standing;
    if (chosen > Standing::UsersLibrary) break;
  }
  if (blame.site.empty()) blame.entry = find_entry(threads.front(), threads.front().size());
  blame.origin = origins_
                     .try_emplace({blame.site, blame.owner, blame.backward ? "backward pass" : blame.entry,
                                   blame.product, blame.driver_call.empty(), blame.compiler},
                                  origins_.size() + 1)
                     .first->second;
  blame.place = places_.try_emplace({blame.origin, element}, places_.size() + 1).first->second;
  if (element != 0) blame.element_name = &elements_[element];
  return blame;
}

}  // namespace vramwhy
