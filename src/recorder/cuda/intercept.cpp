#include "recorder/cuda/intercept.hpp"

#include <tuple>

#include "recorder/attach/late_binding.hpp"
#include "recorder/channel.hpp"
#include "recorder/cuda/abi.hpp"
#include "recorder/cuda/driver.hpp"
#include "recorder/cuda/modules.hpp"
#include "recorder/cuda/old_runtimes.hpp"
#include "recorder/cuda/table.hpp"
#include "recorder/cuda/wrap.hpp"
#include "recorder/hooks/ioctl.hpp"
#include "recorder/hooks/marks.hpp"
#include "recorder/pools/arenas.hpp"
#include "recorder/pools/pytorch_model.hpp"
#include "recorder/python/interpreter.hpp"
#include "recorder/seen_set.hpp"
#include "recorder/stack/capture.hpp"

namespace vramwhy::recorder::cuda {
namespace {

// Changes with the thread's current context, so that a launch need not ask the driver for it.
thread_local uint64_t context_hint = 0;
// Changes when code is unloaded, after which a kernel's handle may be given to another.
std::atomic<uint64_t> code_generation{0};
// Until CUDA has been given a frame or a GL object, uses and deletions of them are of no interest.
std::atomic<bool> has_interop{false};
SeenSet<1 << 12> known_kernels;

bool is_success(const Hook& hook, uint64_t result) {
  const auto status = static_cast<int>(result);
  if (hook.returns == Returns::Status)
    return status == 0 || (hook.kind == ObjectKind::Communicator && status == abi::kNcclInProgress);
  return hook.returns == Returns::Nothing || (hook.returns == Returns::Truth ? status != 0 : result != 0);
}

bool releases(const Hook& hook) {
  return hook.action == Action::Release || hook.action == Action::Reset || hook.action == Action::ReleaseEach;
}

bool loads_module(const Hook& hook) {
  return hook.action == Action::Create &&
         (hook.kind == ObjectKind::Module || hook.kind == ObjectKind::Library);
}

event::CallBegin describe_call(const Hook& hook, const Call& call) {
  if (hook.action == Action::Observe) return {hook.role, hook.handle(call), hook.bytes(call)};
  return {hook.role, hook.role == CallRole::Code ? hook.detail(call) : 0, 0};
}

// While a context is made or destroyed NVML lags behind. Without the ioctls, it leads every object.
bool unsettles_meter(const Hook& hook) {
  return hook.kind != ObjectKind::DriverMemory && hook.role != CallRole::Library &&
         hook.role != CallRole::FrameWait && (hook.role == CallRole::Context || !backing_is_decoded());
}

uint64_t gpu_of_call(const Recording& recording, const Hook& hook, const Call& call) {
  return gpu_of(recording, hook.device != nullptr ? hook.device(call) : current_device());
}

__attribute__((noinline)) void record_release(const Hook& hook, const Call& call) {
  const Recording recording;
  if (!recording) return;
  if (hook.kind == ObjectKind::Buffer || hook.kind == ObjectKind::PhysicalMemory)
    pools::note_returned_buffer();
  if (hook.action == Action::ReleaseEach) {
    const uint64_t handles = hook.handle(call), count = hook.bytes(call);
    for (uint64_t i = 0; handles != 0 && count <= INT32_MAX && i < count; ++i) {
      const uint64_t handle = hook.kind == ObjectKind::MappedResource ? field<uint64_t>(handles, 8 * i)
                                                                      : field<uint32_t>(handles, 4 * i);
      recording.write(event::Release{hook.kind, handle}, capture_stack(recording, Frames::NativeOnly),
                      recording.name(hook.symbol));
    }
    return;
  }
  recording.write(
      event::Release{hook.kind, hook.handle(call), hook.bytes(call), hook.action == Action::Reset ? 1U : 0U},
      capture_stack(recording, Frames::NativeOnly), recording.name(hook.symbol));
}

void record_use(const Hook& hook, uint64_t handle, uint64_t view) {
  if (const Recording recording; recording && handle != 0)
    recording.write_alone(
        PackedEvent::of(event::Use{handle, view}, capture_stack(recording), recording.name(hook.symbol)));
}

void record_creation(const Recording& recording, const Hook& hook, const Call& call, uint64_t handle,
                     uint64_t bytes) {
  if (handle == 0 && hook.kind != ObjectKind::Plan) return;
  const bool is_node = hook.captured(call) != 0;
  if (loads_module(hook)) describe_module(recording, hook, call, handle);
  if (hook.kind == ObjectKind::Registration || hook.kind == ObjectKind::AcquiredFrame)
    has_interop.store(true);
  if (hook.role == CallRole::Context) context_hint = handle;
  recording.write(event::Create{is_node ? ObjectKind::GraphBuffer : hook.kind, handle, is_node ? 0 : bytes,
                                gpu_of_call(recording, hook, call), current_context(), hook.detail(call)},
                  capture_stack(recording), recording.name(hook.symbol));
}

__attribute__((noinline)) void record_failure(const Recording& recording, const Hook& hook, const Call& call,
                                              int status) {
  if (hook.returns != Returns::Status && !releases(hook)) return;
  const bool out_of_memory = status == abi::kOutOfMemory && hook.role != CallRole::Library;
  const bool makes = hook.action == Action::Create || hook.action == Action::CreateEach;
  if (!out_of_memory && !makes && !releases(hook)) return;
  if (loads_module(hook) && status == abi::kNoBinaryForGpu) describe_module(recording, hook, call, 0);
  // Any other error may be the driver refusing the very pointers that the readers follow.
  const uint64_t bytes = out_of_memory && hook.action == Action::Create ? hook.bytes(call) : 0;
  const uint64_t gpu = out_of_memory ? gpu_of_call(recording, hook, call) : kNoGpu;
  recording.write(event::Failure{hook.kind, static_cast<uint64_t>(status), bytes, gpu,
                                 releases(hook) ? 1U : 0U, out_of_memory ? 1U : 0U},
                  capture_stack(recording), recording.name(hook.symbol));
}

__attribute__((noinline)) void record_success(const Recording& recording, const Hook& hook,
                                              const Call& call) {
  switch (hook.action) {
    case Action::Initialise:  // programs set CUDA's variables as late as this
      if (static std::atomic<bool> written{false}; !written.exchange(true)) {
        write_environment(recording);
        if (loads_eagerly()) recording.write_fact(FactKind::EagerLoading, "");
        report_integrated_gpus(recording);
      }
      pools::watch_arenas(recording);
      return;
    case Action::Create:
      return record_creation(recording, hook, call, hook.handle(call), hook.bytes(call));
    case Action::CreateEach:
      for (uint64_t i = 0; i < hook.bytes(call); ++i) {
        record_creation(recording, hook, call, field<uint64_t>(hook.handle(call), 8 * i), 0);
      }
      return;
    case Action::NameKernel: {
      const auto* symbol = hook.name == nullptr ? nullptr : reinterpret_cast<const char*>(hook.name(call));
      const event::KernelName kernel{hook.handle(call), hook.detail(call)};
      recording.write_alone(PackedEvent::of(kernel, 0, symbol == nullptr ? 0 : recording.name(symbol)));
      return;
    }
    case Action::Launch:
      recording.write_alone(PackedEvent::of(
          event::FirstLaunch{hook.handle(call), current_context(), gpu_of_call(recording, hook, call)},
          capture_stack(recording)));
      return;
    default:
      return;
  }
}

// Its source is the context of a launch, or the module of a look-up.
uint64_t identity_of_kernel(uint64_t handle, uint64_t source) {
  return mix(mix(channel::seed() + code_generation.load(std::memory_order_relaxed), source), handle);
}

// Whether a call that succeeded is worth an event.
bool is_news(const Hook& hook, const Call& call) {
  switch (hook.action) {
    case Action::SwitchContext:
      context_hint = hook.handle(call);
      return false;
    case Action::Launch:
    case Action::NameKernel: {  // runtimes look the same kernel up before every launch
      const uint64_t identity = identity_of_kernel(
          hook.handle(call), hook.action == Action::Launch ? context_hint : hook.detail(call));
      if (known_kernels.contains(identity)) return false;
      known_kernels.insert(identity);
      return true;
    }
    case Action::Use:
      if (hook.detail(call) != 0) record_use(hook, hook.handle(call), hook.detail(call));
      return false;
    case Action::Mark:
      write_mark(MarkSource::MemoryQuery, MarkPhase::Instant, "cudaMemGetInfo");
      return false;
    case Action::TakeBack:
      record_release(hook, call);
      [[fallthrough]];
    case Action::Release:
    case Action::Reset:
      if (hook.kind == ObjectKind::Module || hook.kind == ObjectKind::Library ||
          hook.role == CallRole::Context)
        code_generation.fetch_add(1);
      return false;
    default:
      return hook.action != Action::Observe && hook.action != Action::Compile;
  }
}

// A limit counts even if setting it allocates nothing yet, a load's heap is its module's, a wait may
// never end, and capturing or sharing changes what later becomes of a pool's memory.
bool is_announced_at_once(const Hook& hook) {
  return hook.role == CallRole::Limit || hook.role == CallRole::FrameWait || hook.role == CallRole::Capture ||
         hook.role == CallRole::Share || loads_module(hook) || hook.action == Action::Compile;
}

void announce_calls() {
  if (const Recording recording; recording) recording.announce_calls();
}

// cuGetProcAddress(name, &function, version, ...)
void wrap_procedure(const Hook& look_up, const Call& call) {
  const auto* name = reinterpret_cast<const char*>(arg<0>(call));
  auto** result = reinterpret_cast<void**>(arg<1>(call));
  if (name == nullptr || result == nullptr) return;
  const Hook* hook = find_by_procedure(name, static_cast<int>(int_arg<2>(call)));
  // A runtime from CUDA 12 on loads its modules in public, so the driver's tables are left alone for it.
  if (hook == &hook_at(Row::cuGetExportTable) && &look_up == &hook_at(Row::cuGetProcAddress_v2)) return;
  if (hook != nullptr) *result = wrap(*hook, *result);
}

void wrap_encoder(const Call& call) {
  auto** list = reinterpret_cast<void**>(arg<0>(call));
  for (const auto& [word, row] : {std::pair(abi::kOpenEncoderWord, Row::nvEncOpenEncodeSessionEx),
                                  std::pair(abi::kDestroyEncoderWord, Row::nvEncDestroyEncoder)})
    list[word] = wrap(hook_at(row), list[word]);
}

__attribute__((noinline)) uint64_t look_up(const Hook& hook, Function* real, const Call& call) {
  const uint64_t result = std::apply(real, call.words);
  if (!is_success(hook, result)) return result;
  if (hook.action == Action::LookUp) wrap_procedure(hook, call);
  if (hook.action == Action::LookUpTable) watch_module_loaders(out<0>(call), arg<1>(call));
  if (hook.action == Action::ListEncoder) wrap_encoder(call);
  const auto* name = reinterpret_cast<const char*>(hook.handle(call));
  const Hook* found = name != nullptr ? find_by_symbol(name) : nullptr;
  return found == nullptr ? result
                          : reinterpret_cast<uint64_t>(wrap(*found, reinterpret_cast<void*>(result)));
}

// Records what a call that has returned is worth.
__attribute__((noinline, hot)) uint64_t conclude(const Hook& hook, Call& call, bool announced) {
  call.succeeded = is_success(hook, call.result);
  const bool news = !call.succeeded || is_news(hook, call);
  if (!news && !announced) return call.result;

  if (const Recording recording; recording) {
    if (!call.succeeded) record_failure(recording, hook, call, static_cast<int>(call.result));
    if (call.succeeded && news) record_success(recording, hook, call);
    if (announced && hook.action == Action::SwitchContext)
      gpu_of(recording, current_device());  // it may have made the context
    if (announced) recording.write_alone(PackedEvent::of(event::CallEnd{current_context()}));
  }
  return call.result;
}

// Returns whether the call was announced.
__attribute__((always_inline)) inline bool call_in_scope(const Hook& hook, Function* real, Call& call,
                                                         const event::CallBegin& begin, bool at_once) {
  const CallScope scope(hook.symbol, begin);
  if (at_once) announce_calls();
  call.result = std::apply(real, call.words);
  return scope.announced();
}

// This is all that a repeated launch costs.
uint64_t follow_launch(const Hook& hook, Function* real, Call& call) {
  const uint64_t kernel = hook.handle(call), identity = identity_of_kernel(kernel, context_hint);
  known_kernels.prefetch(identity);
  constexpr uint32_t kLaunchesPerEvent = 16;
  if (thread_local uint32_t launches = 0; ++launches % kLaunchesPerEvent == 0) {
    if (const Recording recording; recording)
      recording.write_alone(PackedEvent::of(event::Launches{kLaunchesPerEvent}));
  }
  const bool announced = call_in_scope(hook, real, call, {hook.role, kernel}, false);
  const bool is_routine =
      !announced && static_cast<int>(call.result) == 0 && known_kernels.contains(identity);
  return is_routine ? call.result : conclude(hook, call, announced);
}

__attribute__((noinline)) void note_gpu_of_thread() {
  if (const Recording recording; recording) gpu_of_thread = gpu_of(recording, current_device());
}

__attribute__((noinline, hot)) uint64_t follow_other(const Hook& hook, Function* real, Call& call) {
  if (hook.action == Action::LookUp || hook.action == Action::LookUpByResult ||
      hook.action == Action::ListEncoder || hook.action == Action::LookUpTable)
    return look_up(hook, real, call);
  const bool only_for_interop = hook.action == Action::Use || hook.action == Action::ReleaseEach;
  if (only_for_interop && !has_interop.load(std::memory_order_relaxed)) return std::apply(real, call.words);
  // Frameworks make hundreds in each step, and their users cannot lose one.
  if (hook.kind == ObjectKind::Descriptor && python::is_present()) return std::apply(real, call.words);

  if (attach::is_loaded_late() && hook.action == Action::Create) note_gpu_of_thread();
  const DriverCall driver_call(unsettles_meter(hook));
  if (releases(hook)) record_release(hook, call);
  if (hook.action == Action::Use) record_use(hook, hook.handle(call), 0);
  return conclude(hook, call,
                  call_in_scope(hook, real, call, describe_call(hook, call), is_announced_at_once(hook)));
}

__attribute__((noinline, cold)) bool starts_recording() { return static_cast<bool>(Recording()); }

}  // namespace

__attribute__((hot)) uint64_t intercept(const Hook& hook, Function* real, Call& call) {
  // A library's front door may forward to the same function of an inner library, as cuDNN 9's does.
  if ((channel::ring() == nullptr && !starts_recording()) || CallScope::innermost() == hook.symbol)
    return std::apply(real, call.words);
  return hook.action == Action::Launch ? follow_launch(hook, real, call) : follow_other(hook, real, call);
}

}  // namespace vramwhy::recorder::cuda
