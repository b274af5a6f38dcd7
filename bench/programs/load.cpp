// Usage: load BLOCKS SITES THREADS PROCESSES. Each thread of each process makes that many blocks, in turn at
// each site. They are large enough to be recorded exactly, and are never touched.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr size_t kBlockBytes = 128 << 10, kMostSites = 1000;

template <size_t Number>
__attribute__((noinline)) void* site() {
  return std::malloc(kBlockBytes + Number);
}

template <size_t... Numbers>
constexpr auto sites_for(std::index_sequence<Numbers...> /*numbers*/) {
  return std::array<void* (*)(), sizeof...(Numbers)>{site<Numbers>...};
}

void work(size_t blocks, size_t sites) {
  static constexpr auto kSites = sites_for(std::make_index_sequence<kMostSites>());
  std::vector<void*> held(sites);
  for (size_t i = 0; i < blocks; ++i) std::free(std::exchange(held[i % sites], kSites.at(i % sites)()));
  for (void* block : held) std::free(block);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  for (int process = 0; process < std::atoi(argv[4]); ++process) {
    if (fork() != 0) continue;
    std::vector<std::jthread> threads(std::atoi(argv[3]));
    for (auto& thread : threads) thread = std::jthread(work, std::atol(argv[1]), std::atol(argv[2]));
    return 0;
  }
  while (wait(nullptr) > 0) {
  }
}
