// The inspector guesses at PyTorch's objects from their words, and any words must leave the program running.
#include <gtest/gtest.h>
#include <unistd.h>

#include <memory>
#include <vector>

#include "inspector/pytorch.hpp"

// It is known by its class's name.
namespace torch::autograd {
struct Node {
  virtual ~Node() = default;
};
}  // namespace torch::autograd

namespace vramwhy::inspector {
namespace {

class AutogradNode : public testing::Test {
 protected:
  void SetUp() override { allowance = {&own_bytes, UINT64_MAX}; }

  // Returns how many parts it finds in a node with these three words in a row, as a vector has.
  static size_t read_with(uint64_t begin, uint64_t end, uint64_t capacity) {
    std::vector<uint64_t> node{0, begin, end, capacity};
    node.resize(64);
    NativeMemory memory;
    List<uint64_t> parts;
    std::make_unique<PyTorch>(memory)->add_parts_of(reinterpret_cast<uint64_t>(node.data()), parts);
    return parts.size();
  }

  std::atomic<uint64_t> own_bytes{0};
};

TEST_F(AutogradNode, SmallNegativeNumbersAreNoVector) {
  const auto read_all = [] {
    alarm(60);  // a hang then fails the test
    size_t parts = 0;
    for (const int64_t begin : {-96, -16})
      for (const int64_t end : {-8, -2, -1}) parts += read_with(begin, end, -1);
    _exit(parts == 0 ? 0 : 1);
  };
  EXPECT_EXIT(read_all(), testing::ExitedWithCode(0), "");
}

TEST_F(AutogradNode, AVectorIsReadOnlyWhileThereIsTime) {
  const torch::autograd::Node earlier;
  const std::vector edges{&earlier, &earlier};
  const auto begin = reinterpret_cast<uint64_t>(edges.data()), end = begin + 16;
  EXPECT_GE(read_with(begin, end, end), 2);
  allowance.is_spent = true;
  EXPECT_EQ(read_with(begin, end, end), 0);
}

}  // namespace
}  // namespace vramwhy::inspector
