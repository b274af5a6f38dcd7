#pragma once

#include "collector/transport/batch.hpp"
#include "collector/transport/listener.hpp"
#include "collector/transport/sample_rate.hpp"

namespace vramwhy {

// One process image and its ring. The thread that drains and the one that reads meters share it.
class RecordedProcess {
 public:
  struct SeenFork {
    uint64_t token, time_ns;
  };

  RecordedProcess(ImageId id, Arrival arrival, BatchQueue& queue, Bursts& bursts, bool may_inspect);

  [[nodiscard]] ImageId id() const { return id_; }
  [[nodiscard]] int pid() const { return arrival_.pid; }
  [[nodiscard]] uint64_t ring_inode() const { return arrival_.ring_inode; }
  [[nodiscard]] ring::Layout& ring() const { return *arrival_.ring; }

  // Null if it may not be inspected.
  [[nodiscard]] const std::shared_ptr<InspectorLink>& inspector() const { return inspector_; }

  [[nodiscard]] bool is_alive() const;

  // After an attach, the days that it has run before are no part of the recording.
  void count_cpu_time_from_now() { earlier_cpu_ns_ = cpu_time_ns(); }

  // Whether the process has executed another program, and so lost its ring.
  [[nodiscard]] bool was_replaced() const;

  // Queues what the ring holds. Returns whether there was anything.
  bool drain();

  // Queues a meter's reading behind every event so far, provided that `still_valid` agrees once they
  // have been drained.
  template <class Check>
  void add_reading(Batch reading, Check still_valid) {
    const std::lock_guard lock(mutex_);
    if (!ended_ && drain_locked() && still_valid()) queue_.push(std::move(reading));
  }

  // Those drained since the last call.
  std::vector<SeenFork> take_forks();

  // Without a reason, another RecordedProcess goes on in its place.
  void end(std::optional<EndReason> reason);

  [[nodiscard]] uint64_t fork_token() const { return arrival_.hello.fork_token; }

 private:
  // Returns whether it reached the head.
  bool drain_locked();
  [[nodiscard]] uint64_t cpu_time_ns() const;
  bool report_cpu_time();
  void report_written();

  ImageId id_;
  Arrival arrival_;
  std::optional<uint64_t> start_time_;
  BatchQueue& queue_;
  std::mutex mutex_;
  ring::Reader reader_;
  SampleRate sample_rate_;
  std::shared_ptr<InspectorLink> inspector_;
  std::vector<SeenFork> forks_;
  std::optional<clockid_t> cpu_clock_;
  uint64_t reported_cpu_ns_ = 0, earlier_cpu_ns_ = 0, reported_written_ = 0;
  uint64_t lost_ = 0;
  uint64_t stuck_position_ = 0, stuck_since_ns_ = 0;
  bool ended_ = false;
};

}  // namespace vramwhy
