#include "toy_engine.hpp"

#include <optional>

#include "common/check.hpp"
#include "common/network.hpp"

namespace {

constexpr size_t kSharedTablesBytes = size_t{1} << 30, kScratchBytes = 3'000'000;

void* device_buffer(size_t bytes) {
  void* buffer = nullptr;
  CHECK(cudaMalloc(&buffer, bytes));
  return buffer;
}

}  // namespace

struct ToyEngine {
  bool with_bug;
  cublasHandle_t blas = nullptr;
  cudnnHandle_t dnn = nullptr;
  void* scratch = nullptr;
  std::optional<Network> network;
};

ToyEngine* toy_engine_create(bool with_bug) {
  [[maybe_unused]] static void* const shared_tables = device_buffer(kSharedTablesBytes);  // paid once
  auto* engine = new ToyEngine{with_bug};
  CHECK(cublasCreate(&engine->blas));
  CHECK(cudnnCreate(&engine->dnn));
  engine->scratch = device_buffer(kScratchBytes);
  engine->network.emplace(engine->dnn, engine->blas);
  return engine;
}

int toy_engine_infer(ToyEngine* engine) { return engine->network->infer(); }

void toy_engine_destroy(ToyEngine* engine) {
  engine->network.reset();
  if (!engine->with_bug) CHECK(cudaFree(engine->scratch));
  CHECK(cudnnDestroy(engine->dnn));
  CHECK(cublasDestroy(engine->blas));
  delete engine;
}
