// Usage: heap THREADS. Measures the seconds that a malloc and a free of 16 to 512 bytes take on each thread.
#include <array>
#include <cstdlib>
#include <thread>
#include <vector>

#include "turns.hpp"

namespace {

constexpr size_t kBatch = 64;

void churn(size_t batches) {
  std::array<void* volatile, kBatch> blocks{};
  for (size_t batch = 0; batch < batches; ++batch) {
    for (size_t i = 0; i < kBatch; ++i) blocks[i] = std::malloc(16 + (i * 11 + batch) % 32 * 16);
    for (void* block : blocks) std::free(block);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::atoi(argv[1]) : 1;
  size_t batches = 1000;
  bench::take_turns([&] {
    const double seconds = bench::seconds_of([&] {
      std::vector<std::jthread> workers;
      workers.reserve(threads);
      for (int i = 0; i < threads; ++i) workers.emplace_back(churn, batches);
    });
    const double each = seconds / static_cast<double>(batches * kBatch);
    batches = static_cast<size_t>(0.15 / each / kBatch) + 1;  // so that every tool's turn lasts as long
    return each;
  });
}
