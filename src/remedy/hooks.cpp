#include "remedy/hooks.hpp"

#include <algorithm>
#include <atomic>

#include "remedy/shared_contexts.hpp"
#include "remedy/small_stack.hpp"
#include "remedy/trim.hpp"
#include "trace/kinds.hpp"

namespace vramwhy::remedy {
namespace {

std::atomic<Word> loads{0};  // after which a handle may be another kernel's

bool is_sharing() { return is_on(Remedy::ShareContext); }

bool is_stack_limit(Word limit) { return is_on(Remedy::SmallStack) && static_cast<uint32_t>(limit) == 0; }

// 0 unless it is in use.
Word primary_context_of(Word device) {
  unsigned flags = 0, active = 0;
  Word context = 0;
  call_next("cuDevicePrimaryCtxGetState", {device, address_of(flags), address_of(active)});
  if (active != 0 && call_next("cuDevicePrimaryCtxRetain", {address_of(context), device}) == 0)
    call_next(Row::cuDevicePrimaryCtxRelease, {device});
  return context;
}

template <class Read>
int load(Call& call, Read read) {
  const trim::AfterLongCall trims;
  int status = call.forward();
  // The driver keeps its compiler's input and output for as long as the module lives, but not those of one
  // that it finds in its cache. Nothing has used the module yet. With options, a second load would overwrite
  // their results.
  const bool has_options = call.row == Row::cuModuleLoadDataEx
                               ? static_cast<uint32_t>(call.words[2]) != 0
                               : call.first == kNone && static_cast<uint32_t>(call.words[4]) != 0;
  if (status == 0 && !has_options && trims.filled_the_jit_cache() &&
      call_next(call.first == kNone ? "cuLibraryUnload" : "cuModuleUnload", {call.result()}) == 0)
    status = call.forward();
  if (status != 0) return status;
  read();
  loads.fetch_add(1);
  if (is_sharing() && call.first != kNone)
    shared_contexts::note_made(static_cast<Row>(call.first), call.result());
  return 0;
}

}  // namespace

int create_context(Call& call) {
  const trim::AfterLongCall trims;
  // The runtime's headers pass empty parameters where they mean none.
  const auto* parameters =
      call.second == kNone ? nullptr : reinterpret_cast<const Word*>(call.words[call.second]);
  const bool is_special =
      parameters != nullptr && (call.row != Row::cuCtxCreate_v4 || parameters[0] != 0 || parameters[2] != 0);
  const bool shares = is_sharing() && !is_special && call.words[0] != 0;
  const int status =
      shares ? shared_contexts::create(static_cast<uint32_t>(call.words[call.first]), call.result())
             : call.forward();
  if (status == 0 && is_sharing() && !shares) shared_contexts::push(0);
  if (status == 0) small_stack::shrink_current_context();
  return status;
}

int destroy_context(Call& call) {
  const trim::AfterLongCall trims;
  if (shared_contexts::is_logical(call.words[0])) return shared_contexts::destroy(call.words[0]);
  const bool was_current = current_context() == call.words[0];
  small_stack::forget_context(call.words[0]);
  const int status = call.forward();
  if (status == 0 && was_current) shared_contexts::pop();
  return status;
}

int push_context(Call& call) {
  const int status = call_next(call.row, {shared_contexts::real(call.words[0])});
  if (status == 0) shared_contexts::push(call.words[0]);
  return status;
}

int pop_context(Call& call) {
  const int status = call.forward();
  const Word handle = status == 0 ? shared_contexts::pop() : 0;
  if (call.words[0] != 0 && shared_contexts::is_logical(handle)) call.result() = handle;
  return status;
}

int set_context(Call& call) {
  const int status = call_next(call.row, {shared_contexts::real(call.words[0])});
  if (status == 0) shared_contexts::pop();
  if (status == 0 && call.words[0] != 0) shared_contexts::push(call.words[0]);
  return status;
}

int reset_context(Call& call) {
  const Word context = primary_context_of(call.words[0]);
  shared_contexts::forget_things(context);
  small_stack::forget_context(context);
  return call.forward();
}

int release_context(Call& call) {
  const Word context = is_on(Remedy::SmallStack) ? primary_context_of(call.words[0]) : 0;
  const int status = call.forward();
  if (context != 0 && primary_context_of(call.words[0]) == 0) small_stack::forget_context(context);
  return status;
}

int set_limit(Call& call) {
  const int status = call.forward();
  if (status == 0 && is_stack_limit(call.words[0])) small_stack::leave_current_context();
  return status;
}

// A program may work out its own limit from this one.
int get_limit(Call& call) {
  const int status = call.forward();
  if (status == 0 && is_stack_limit(call.words[1]) && small_stack::is_current_context_shrunk())
    call.result() = std::max(call.result(), kDefaultStackBytes);
  return status;
}

int name_contexts(Call& call) {
  for (const int place : {call.first, call.second}) {
    if (place != kNone) call.words[place] = shared_contexts::real(call.words[place]);
  }
  return call.forward();
}

// The runtime makes its context out of sight, so the first thing made in it is the first chance.
int make(Call& call) {
  small_stack::shrink_current_context();
  const int status = call.forward();
  if (status == 0 && is_sharing()) shared_contexts::note_made(static_cast<Row>(call.first), call.result());
  return status;
}

int release(Call& call) {
  if (is_sharing()) shared_contexts::note_released(static_cast<Row>(call.first), call.words[0]);
  return call.forward();
}

int load_file(Call& call) {
  return load(call, [&] { small_stack::read_file(reinterpret_cast<const char*>(call.words[1])); });
}

int load_image(Call& call) {
  return load(call, [&] { small_stack::read_image(reinterpret_cast<const void*>(call.words[1])); });
}

int compile(Call& call) {
  const trim::AfterLongCall trims;
  return call.forward();
}

int get_kernel(Call& call) {
  // The runtime asks again before every launch, and only the first time can load anything.
  static std::array<std::atomic<Word>, 512> known;
  const Word question =
      (call.words[1] * 31 + call.words[2] + loads.load(std::memory_order_relaxed)) * 0x9e37'79b9'7f4a'7c15;
  std::atomic<Word>& slot = known[question >> 55];
  __builtin_prefetch(&slot);
  const int status = is_on(Remedy::Trim) ? compile(call) : call.forward();
  if (status != 0 || slot.load(std::memory_order_acquire) == (question ^ call.result())) return status;
  small_stack::note_kernel(reinterpret_cast<const char*>(call.words[2]));
  slot.store(question ^ call.result(), std::memory_order_release);
  return 0;
}

}  // namespace vramwhy::remedy
