#include "remedy/small_stack.hpp"

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "binaries/cuda/compatibility.hpp"
#include "binaries/mapped_file.hpp"

namespace vramwhy::remedy::small_stack {
namespace {

// An image does not come with its length.
Bytes unbounded(const void* start) {
  // NOLINTNEXTLINE(bugprone-string-constructor)
  return std::string_view(static_cast<const char*>(start), PTRDIFF_MAX);
}

constexpr Word kStackLimit = 0;

struct State {
  std::mutex mutex;
  std::map<Word, bool> is_shrunk;  // by context
  std::set<std::string, std::less<>> unbounded_kernels;
  bool gave_up = false;
};
State& state() {
  static State& state = *new State;  // CUDA is still called after destructors have run
  return state;
}

void give_up(State& all) {
  all.gave_up = true;
  for (auto& [context, is_shrunk] : all.is_shrunk) {
    if (!std::exchange(is_shrunk, false) || call_next(Row::cuCtxPushCurrent_v2, {context}) != 0) continue;
    call_next(Row::cuCtxSetLimit, {kStackLimit, kDefaultStackBytes});
    call_next(Row::cuCtxPopCurrent_v2, {});
  }
}

unsigned capability() {
  constexpr Word kMajor = 75, kMinor = 76;
  unsigned device = 0, major = 0, minor = 0;
  call_next("cuCtxGetDevice", {address_of(device)});
  call_next("cuDeviceGetAttribute", {address_of(major), kMajor, device});
  call_next("cuDeviceGetAttribute", {address_of(minor), kMinor, device});
  return major * 10 + minor;
}

void read(Bytes bytes) {
  const std::optional<Fatbin> module = read_module(bytes);
  if (!module) throw Damaged("it is no module");
  const CodeImage* image = image_for(*module, capability());
  if (image == nullptr) image = newest_image(*module);
  std::string buffer;
  const ImageContents contents = image == nullptr ? ImageContents() : contents_of(*image, buffer);
  const std::lock_guard lock(state().mutex);
  for (const Kernel& kernel : contents.kernels) {
    if (kernel.may_recurse) state().unbounded_kernels.emplace(kernel.symbol);
  }
}

// Code that cannot be read may need anything.
template <class Read>
void read_or_give_up(Read read_it) try {
  if (is_on(Remedy::SmallStack)) read_it();
} catch (const std::exception&) {
  const std::lock_guard lock(state().mutex);
  give_up(state());
}

}  // namespace

void shrink_current_context() {
  const Word context = is_on(Remedy::SmallStack) ? current_context() : 0;
  if (context == 0) return;
  State& all = state();
  const std::lock_guard lock(all.mutex);
  if (all.gave_up || all.is_shrunk.contains(context)) return;
  // It fails while the runtime has made the context current, but not yet started it.
  if (call_next(Row::cuCtxSetLimit, {kStackLimit, 0}) == 0) all.is_shrunk[context] = true;
}

void forget_context(Word context) {
  const std::lock_guard lock(state().mutex);
  state().is_shrunk.erase(context);
}

void leave_current_context() {
  const std::lock_guard lock(state().mutex);
  state().is_shrunk[current_context()] = false;
}

bool is_current_context_shrunk() {
  const std::lock_guard lock(state().mutex);
  const auto found = state().is_shrunk.find(current_context());
  return found != state().is_shrunk.end() && found->second;
}

// The driver has accepted it, so its headers can be trusted for its length.
void read_image(const void* image) {
  read_or_give_up([&] {
    constexpr uint32_t kWrapper = 0x466243b1;
    Bytes bytes = unbounded(image);
    if (bytes.starts_with("\xb1") && bytes.read<uint32_t>(0) == kWrapper)
      bytes = unbounded(reinterpret_cast<const void*>(bytes.read<uintptr_t>(8)));
    const bool is_text = !bytes.starts_with('\177') && !bytes.starts_with("\x50\xed");
    read(is_text ? Bytes(std::string_view(bytes.data())) : bytes);
  });
}

void read_file(const char* path) {
  read_or_give_up([&] { read(MappedFile(path).bytes()); });
}

void note_kernel(const char* symbol) {
  if (!is_on(Remedy::SmallStack)) return;
  const std::lock_guard lock(state().mutex);
  if (state().unbounded_kernels.contains(symbol)) give_up(state());
}

}  // namespace vramwhy::remedy::small_stack
