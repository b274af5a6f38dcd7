#include "ledger/ledger.hpp"

namespace vramwhy {

const ProcessLedger& Ledger::apply(ImageId image, const Event& event) {
  while (processes_.size() <= image) processes_.emplace_back(symbols_);
  processes_[image].apply(event);
  return processes_[image];
}

}  // namespace vramwhy
