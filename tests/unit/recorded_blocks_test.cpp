#include "recorder/heap/recorded_blocks.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <thread>

namespace vramwhy::recorder {
namespace {

TEST(RecordedBlocks, NoInsertedAddressIsMissedWhileOtherThreadsEmptyItsBucket) {
  const auto blocks = std::make_unique<RecordedBlocks>();
  std::atomic<int> missed{0};
  const auto churn = [&](uint64_t first) {
    for (uint64_t i = 0; i < 300'000; ++i) {
      const uint64_t address = first + i % 5000 * 64;
      blocks->insert(address);
      if (!blocks->may_hold(address) || !blocks->erase(address)) ++missed;
    }
  };
  { const std::jthread one(churn, 16), other(churn, 32); }
  EXPECT_EQ(missed, 0);
  EXPECT_FALSE(blocks->may_hold(16));
}

TEST(RecordedBlocks, MoreAddressesThanFitAreAllStillReported) {
  const auto blocks = std::make_unique<RecordedBlocks>();
  constexpr uint64_t kCount = 1'000'000;
  for (uint64_t i = 1; i <= kCount; ++i) blocks->insert(i * 48);
  uint64_t found = 0;
  for (uint64_t i = 1; i <= kCount; ++i) found += blocks->may_hold(i * 48) && blocks->erase(i * 48) ? 1 : 0;
  EXPECT_EQ(found, kCount);
}

}  // namespace
}  // namespace vramwhy::recorder
