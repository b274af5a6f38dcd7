#include "collector/transport/recorded_process.hpp"

#include "collector/holders/inspector_link.hpp"
#include "system/procfs.hpp"

namespace vramwhy {
namespace {

// A writer that a signal handler jumped out of will never finish its record.
constexpr uint64_t kWriterPatienceNs = 10'000'000'000;

}  // namespace

RecordedProcess::RecordedProcess(ImageId id, Arrival arrival, BatchQueue& queue, Bursts& bursts,
                                 bool may_inspect)
    : id_(id),
      arrival_(std::move(arrival)),
      start_time_(procfs::start_time(pid())),
      queue_(queue),
      reader_(ring()),
      sample_rate_(bursts) {
  if (may_inspect) inspector_ = std::make_shared<InspectorLink>(arrival_.ring);
  if (clockid_t clock = 0; clock_getcpuclockid(pid(), &clock) == 0) cpu_clock_ = clock;
}

uint64_t RecordedProcess::cpu_time_ns() const {
  timespec used{};
  if (!cpu_clock_ || clock_gettime(*cpu_clock_, &used) != 0) return 0;
  return used.tv_sec * 1'000'000'000 + used.tv_nsec;
}

// It shows work that allocates nothing. The steps grow with the total, so that a long run has few.
// Returns whether there was a step.
bool RecordedProcess::report_cpu_time() {
  constexpr uint64_t kLeastCpuStepNs = 5'000'000, kStepsPerTotal = 256;
  // The inspector's time would pass for work that the program did after its loop.
  const uint64_t others_ns = earlier_cpu_ns_ + (inspector_ ? inspector_->most_cpu_ns() : 0);
  const uint64_t total_ns = std::max(cpu_time_ns(), others_ns) - others_ns;
  if (total_ns < reported_cpu_ns_ + std::max(kLeastCpuStepNs, reported_cpu_ns_ / kStepsPerTotal))
    return false;
  queue_.push_event(id_, event::CpuTime{reported_cpu_ns_ = total_ns});
  return true;
}

// It shows that a result was written out.
void RecordedProcess::report_written() {
  constexpr uint64_t kLeastStepBytes = 256 << 10, kStepsPerTotal = 16;
  const uint64_t total = procfs::value_of(procfs::read(pid(), "io").value_or(""), "wchar:").value_or(0);
  if (total >= reported_written_ + std::max(kLeastStepBytes, reported_written_ / kStepsPerTotal))
    queue_.push_event(id_, event::Written{reported_written_ = total});
}

bool RecordedProcess::is_alive() const { return start_time_ && procfs::start_time(pid()) == start_time_; }

bool RecordedProcess::was_replaced() const { return procfs::maps_inode(pid(), arrival_.ring_inode) == false; }

bool RecordedProcess::drain() {
  const std::lock_guard lock(mutex_);
  const uint64_t before = reader_.position();
  drain_locked();
  return reader_.position() != before;
}

bool RecordedProcess::drain_locked() {
  Batch batch{id_, true};
  const bool reached_head = reader_.drain(batch.records);
  if (const uint64_t interval = sample_rate_.update(batch.records, now_ns());
      interval != ring().sample_interval.load())
    ring().sample_interval.store(interval);
  bool shuts_down = false;
  for (const auto& [event, payload] : batch.records) {
    shuts_down = shuts_down || event.get<event::Shutdown>();
    if (const auto fork = event.get<event::Fork>()) forks_.push_back({fork->token, event.time_ns});
  }
  if (inspector_ && inspector_->has_inspector() && !batch.records.empty()) {
    inspector_->follow(batch.records);
    batch.inspector = inspector_;
  }
  if (!batch.records.empty()) queue_.push(std::move(batch));

  if (report_cpu_time() || shuts_down) report_written();
  if (const uint64_t lost = ring().lost.load(); lost > lost_) {
    queue_.push_event(id_, event::Lost{lost - lost_});
    lost_ = lost;
  }
  if (reached_head || reader_.position() != stuck_position_ || stuck_since_ns_ == 0) {
    stuck_position_ = reader_.position();
    stuck_since_ns_ = reached_head ? 0 : now_ns();
  } else if (now_ns() - stuck_since_ns_ > kWriterPatienceNs) {
    reader_.skip_unfinished();
    queue_.push_event(id_, event::Lost{1});
  }
  return reached_head;
}

std::vector<RecordedProcess::SeenFork> RecordedProcess::take_forks() {
  const std::lock_guard lock(mutex_);
  return std::exchange(forks_, {});
}

void RecordedProcess::end(std::optional<EndReason> reason) {
  const std::lock_guard lock(mutex_);
  ring().closed.store(1);
  // Only as many writers as there are threads can have been cut off.
  constexpr int kMaxUnfinished = 4096;
  for (int i = 0; !drain_locked() && i < kMaxUnfinished; ++i) reader_.skip_unfinished();
  if (reason) queue_.push_event(id_, event::ProcessEnd{*reason});
  ended_ = true;
}

}  // namespace vramwhy
