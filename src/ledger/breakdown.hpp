#pragma once

#include "ledger/process_ledger.hpp"
#include "ledger/row.hpp"

namespace vramwhy {

// Where one space's memory was at one moment.
struct Breakdown {
  uint64_t time_ns = 0;
  uint64_t total_bytes = 0;
  int64_t unexplained_bytes = 0;
  std::vector<Row> rows;    // they sum to the total
  std::vector<Row> beside;  // memory that the meter does not count
  std::optional<event::HostReading> host;
};

// Adds the row that makes `rows` sum to `total`.
Breakdown balance(RowSet rows, uint64_t total);

Breakdown break_down_gpu(const ProcessLedger& process, uint64_t gpu, Blamer& blamer);

// As of the latest reading.
Breakdown break_down_host(const ProcessLedger& process, Blamer& blamer);

}  // namespace vramwhy
