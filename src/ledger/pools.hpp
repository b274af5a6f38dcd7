#pragma once

#include "ledger/breakdown.hpp"

namespace vramwhy {

// The framework whose pool this object is a segment or a block of, or null.
const Framework* pool_of(const Object& object, const Blame& blame, const Symbols& symbols);

// Divides the frameworks' segments on one GPU into live blocks by line, fragments and idle memory.
class PoolRows {
 public:
  explicit PoolRows(const ProcessLedger& process) : process_(process) {}

  // `address` is 0 for memory that is mapped piece by piece.
  void add_segment(const Framework& framework, const RowKey& maker, uint64_t address, int64_t bytes);
  void add_block(const Framework& framework, const RowKey& maker, const Object& block);

  std::vector<PoolUse> finish(RowSet& rows);

 private:
  struct Segment {
    int64_t bytes, live = 0;
  };
  struct Pool {
    RowSet makers, blocks;
    std::map<uint64_t, Segment> segments;
    std::vector<const Object*> live;
  };

  const ProcessLedger& process_;
  std::map<std::string_view, Pool> pools_;
};

}  // namespace vramwhy
