// Hooks ioctl, and close for the descriptors that keep GPU memory alive.
#include "recorder/hooks/ioctl.hpp"

#include <atomic>
#include <cstdarg>
#include <cstdlib>

#include "recorder/channel.hpp"
#include "recorder/real_symbols.hpp"
#include "recorder/recording.hpp"
#include "recorder/rm/decode.hpp"
#include "recorder/rm/version.hpp"
#include "recorder/stack/capture.hpp"

namespace vramwhy::recorder {
namespace {

Next<int(int, unsigned long, ...)> real_ioctl("ioctl");
Next<int(int)> real_close("close");

std::atomic<unsigned> driver{0};  // the major version whose layouts apply
std::atomic<bool> gave_up{false};

// One flag per descriptor modulo the size, never cleared: a false match only writes a spare event.
std::array<std::atomic<bool>, 1 << 14> watched_descriptors;
std::atomic<bool>& watched(uint64_t descriptor) {
  return watched_descriptors[descriptor % watched_descriptors.size()];
}

void give_up(const Recording& recording, std::string_view why) {
  if (!gave_up.exchange(true)) recording.write_fact(FactKind::UndecodedDriver, why);
}

unsigned leading_number(std::string_view text) {
  unsigned number = 0;
  for (size_t i = 0; i < text.size() && text[i] >= '0' && text[i] <= '9'; ++i)
    number = number * 10 + (text[i] - '0');
  return number;
}

void learn_version(const Recording& recording, std::string_view version) {
  if (leading_number(version) == 0 || driver.load() != 0 || gave_up.load()) return;
  recording.write_fact(FactKind::DriverVersion, version);
  const char* assumed = std::getenv("VRAMWHY_DRIVER_ABI");
  const unsigned major = leading_number(assumed != nullptr ? assumed : version);
  if (major < kOldestDriver || major > kNewestDriver)
    return give_up(recording, "its version is outside 515 to 595");
  driver.store(major);
}

class EventSink final : public rm::Sink {
 public:
  explicit EventSink(const Recording& recording) : recording_(recording) {}

  void add(const Event& decoded) override {
    Event event = decoded;
    if (event.type == EventType::BackingCreate) {
      const auto made = event.as<event::BackingCreate>();
      if (made.kind == BackingKind::Client) watched(made.detail).store(true);
      if (made.bytes != 0) event.stack = capture_stack(recording_);
    } else if (event.type == EventType::BackingExport) {
      watched(event.as<event::BackingExport>().descriptor).store(true);
      event.stack = capture_stack(recording_);
    }
    recording_.write_event(event);
  }

 private:
  const Recording& recording_;
};

enum class Plan { Ignore, AwaitResult, AwaitFree };

Plan before(const rm::Call& call) {
  const Recording recording;
  if (!recording) return Plan::Ignore;
  learn_version(recording, rm::announced_version(call));
  if (driver.load() == 0 && !gave_up.load() &&
      (rm::changes_backing(call) || rm::has_known_layout(call, kNewestDriver))) {
    rm::VersionBuffer buffer;
    learn_version(recording, rm::find_version(buffer));
  }
  if (gave_up.load()) return Plan::Ignore;
  if (driver.load() == 0 || !rm::has_known_layout(call, driver.load())) {
    if (!rm::changes_backing(call)) return Plan::Ignore;
    give_up(recording, driver.load() == 0 ? "neither its files nor its calls give a version"
                                          : "a call has an unknown layout");
    return Plan::Ignore;
  }
  const auto freed = rm::pending_free(call);
  if (!freed) return Plan::AwaitResult;
  recording.write(*freed);
  return Plan::AwaitFree;
}

void after(const rm::Call& call, Plan plan, int result) {
  const Recording recording;
  if (!recording) return;
  learn_version(recording, rm::announced_version(call));  // a query is answered in place
  if (plan == Plan::Ignore) return;
  const bool succeeded = result == 0 && rm::succeeded(call, driver.load());
  if (plan == Plan::AwaitFree && !succeeded) recording.write(event::BackingFreeFailed{});
  if (plan == Plan::AwaitResult && succeeded) {
    EventSink sink(recording);
    rm::decode_result(call, sink);
  }
}

}  // namespace

bool backing_is_decoded() {
  return driver.load(std::memory_order_relaxed) != 0 && !gave_up.load(std::memory_order_relaxed);
}

VRAMWHY_EXPORT int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* arguments = va_arg(rest, void*);
  va_end(rest);

  const auto call = rm::recognise(descriptor, request, arguments);
  if (!call) return real_ioctl(descriptor, request, arguments);
  const BackingCall backing(rm::changes_backing(*call));
  const Plan plan = before(*call);
  const int result = real_ioctl(descriptor, request, arguments);
  after(*call, plan, result);
  return result;
}

VRAMWHY_EXPORT int close(int descriptor) {
  if (descriptor < 0 || !watched(descriptor).load(std::memory_order_relaxed) || !channel::is_own_process()) {
    return real_close(descriptor);
  }
  if (const Recording recording; recording)
    recording.write(event::DescriptorClose{static_cast<uint64_t>(descriptor)});
  return real_close(descriptor);
}

}  // namespace vramwhy::recorder
