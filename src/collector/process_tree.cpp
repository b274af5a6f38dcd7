#include "collector/process_tree.hpp"

#include <sys/wait.h>

#include "system/procfs.hpp"

namespace vramwhy {
namespace {

constexpr uint64_t kSearchIntervalNs = 400'000'000;
constexpr const char* kWhyNotFollowed =
    "it is static or set-uid, or was started without LD_PRELOAD or VRAMWHY_COLLECTOR";

}  // namespace

void ProcessTree::add(Arrival arrival) {
  const int pid = arrival.pid;
  drain();  // a parent's Fork must come before its child's start
  // A forked child cannot be a later image of the same process: its pid has been used again.
  end(pid, arrival.hello.fork_token == 0 ? EndReason::Replaced : EndReason::Died);
  if (pid == command_pid_) command_image_ = next_id_;
  auto image = std::make_shared<Image>(next_id_++, std::move(arrival), queue_);
  queue_.push_event(image->id(), event::HostInfo{limit_.bytes, limit_.from_cgroup ? 1U : 0U});
  const std::lock_guard lock(mutex_);
  images_[pid] = std::move(image);
}

void ProcessTree::end(int pid, EndReason reason) {
  if (const auto stand_in = stand_ins_.find(pid); stand_in != stand_ins_.end()) {
    queue_.push_event(stand_in->second, event::ProcessEnd{reason});
    stand_ins_.erase(stand_in);
  }
  const auto image = images_.find(pid);
  if (image == images_.end()) return;
  image->second->end(reason);
  const std::lock_guard lock(mutex_);
  images_.erase(image);
}

bool ProcessTree::drain() {
  bool any = false;
  for (const auto& [pid, image] : images_) any = image->drain() || any;
  return any;
}

void ProcessTree::check() {
  for (const auto& image : images()) {
    if (image->pid() != command_pid_ && !image->is_alive()) end(image->pid(), EndReason::Died);
  }
  for (const auto& [pid, id] : std::map(stand_ins_)) {
    if (pid != command_pid_ && !procfs::start_time(pid)) end(pid, EndReason::Died);
  }
  if (now_ns() - last_search_ns_ > kSearchIntervalNs) find_unrecorded();
}

// Every process lacks a ring for a moment as it starts, so only one that is seen so twice counts.
void ProcessTree::find_unrecorded() {
  last_search_ns_ = now_ns();
  std::set<int> family{command_pid_};
  for (const auto& [pid, image] : images_) family.insert(pid);
  for (const auto& [pid, id] : stand_ins_) family.insert(pid);
  for (const int parent : std::set(family)) {
    for (const int child : procfs::children(parent)) family.insert(child);
  }
  std::set<int> suspects;
  for (const int pid : family) {
    const auto image = images_.find(pid);
    const bool recorded = image != images_.end() && !image->second->was_replaced();
    if (recorded || stand_ins_.contains(pid) || procfs::resident_bytes(pid) == 0) continue;
    if (suspects_.contains(pid)) {
      end(pid, EndReason::Replaced);
      add_stand_in(pid, procfs::read(pid, "cmdline").value_or(""), kWhyNotFollowed);
    } else {
      suspects.insert(pid);
    }
  }
  suspects_ = std::move(suspects);
}

// An image with no ring, so that the process is listed, with its blind spot.
void ProcessTree::add_stand_in(int pid, const std::string& arguments, const std::string& why) {
  const ImageId id = next_id_++;
  stand_ins_[pid] = id;
  if (pid == command_pid_) command_image_ = id;
  queue_.push_event(id, event::ProcessStart{static_cast<uint64_t>(pid), 0, 0});
  queue_.push_event(id, event::Fact{FactKind::Command}, arguments);
  queue_.push_event(id, event::Fact{FactKind::Unrecorded}, why);
}

void ProcessTree::finish(int wait_status, const std::string& why_unrecorded) {
  if (!command_image_) {
    std::string arguments;
    for (const std::string& argument : command_) arguments += argument + '\0';
    constexpr int kLoaderFailed = 127;
    const char* guess = WEXITSTATUS(wait_status) == kLoaderFailed
                            ? "the loader could not start it; a library may be missing"
                            : kWhyNotFollowed;
    add_stand_in(command_pid_, arguments, why_unrecorded.empty() ? guess : why_unrecorded);
  }
  end(command_pid_, EndReason::Died);
  const uint64_t signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  const uint64_t code = WEXITSTATUS(wait_status);
  queue_.push_event(*command_image_, event::ExitStatus{0, code, signal});

  for (const auto& image : images())
    end(image->pid(), image->is_alive() ? EndReason::Survived : EndReason::Died);
  for (const auto& [pid, id] : std::map(stand_ins_))
    end(pid, procfs::start_time(pid) ? EndReason::Survived : EndReason::Died);
  if (MemoryLimit::read().oom_kills > limit_.oom_kills) queue_.push_event(*command_image_, event::OomKill{});
  queue_.push_event(*command_image_, event::RunEnd{});
}

std::vector<std::shared_ptr<Image>> ProcessTree::images() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Image>> result;
  result.reserve(images_.size());
  for (const auto& [pid, image] : images_) result.push_back(image);
  return result;
}

}  // namespace vramwhy
