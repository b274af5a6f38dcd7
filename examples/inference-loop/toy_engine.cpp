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

// Engines share one, because cuDNN 9 leaves two modules loaded for every handle that it has made.
cudnnHandle_t shared_dnn() {
  static cudnnHandle_t handle = nullptr;
  if (handle == nullptr) CHECK(cudnnCreate(&handle));
  return handle;
}

}  // namespace

struct ToyEngine {
  bool with_bug;
  cublasHandle_t blas = nullptr;

  void* scratch = nullptr;
  std::optional<Network> network;
};

ToyEngine* toy_engine_create(bool with_bug) {
  [[maybe_unused]] static void* const shared_tables = device_buffer(kSharedTablesBytes);  // paid once
  auto* engine = new ToyEngine{with_bug};
  CHECK(cublasCreate(&engine->blas));

  engine->scratch = device_buffer(kScratchBytes);
  engine->network.emplace(shared_dnn(), engine->blas);
  return engine;
}

int toy_engine_infer(ToyEngine* engine) { return engine->network->infer(); }

void toy_engine_destroy(ToyEngine* engine) {
  engine->network.reset();
  if (!engine->with_bug) CHECK(cudaFree(engine->scratch));

  CHECK(cublasDestroy(engine->blas));
  delete engine;
}
