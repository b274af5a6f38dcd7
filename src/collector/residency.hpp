#pragma once

#include "collector/host_snapshot.hpp"
#include "ledger/blame.hpp"
#include "ledger/process_ledger.hpp"

namespace vramwhy {

// Lays a snapshot over the blocks and mappings that the process holds, and says whose each resident page
// is. Returns the Resident events and then their HostReading.
std::vector<Event> explain_residency(const HostSnapshot& snapshot, const ProcessLedger& process,
                                     Blamer& blamer, SymbolBuilder& symbols);

}  // namespace vramwhy
