#include "ledger/ledger.hpp"

namespace vramwhy {

const ProcessLedger& Ledger::apply(ImageId image, const Event& event) {
  while (processes_.size() <= image) processes_.emplace_back(symbols_, observer_, heap_blocks_);
  ProcessLedger& process = processes_[image];
  process.apply(event);
  if (event.type == EventType::Fork)
    forks_[event.as<event::Fork>().token] = {process.host_objects(), process.facts().allocator};
  if (event.type == EventType::ProcessStart) {
    if (const auto fork = forks_.extract(event.as<event::ProcessStart>().fork_token); !fork.empty()) {
      process.inherit(fork.mapped().objects, fork.mapped().allocator);
    }
  }
  return process;
}

}  // namespace vramwhy
