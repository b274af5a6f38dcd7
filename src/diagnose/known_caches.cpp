#include "diagnose/known_caches.hpp"

#include <array>

namespace vramwhy {
namespace {

constexpr std::string_view kTorchFft = "PyTorch's cuFFT plan cache",
                           kTorchFftSetting = "torch.backends.cuda.cufft_plan_cache.max_size";
constexpr std::string_view kTorchDnn = "PyTorch's cuDNN plan cache",
                           kTorchDnnSetting = "TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT";

constexpr auto kCaches = std::to_array<KnownCache>({
    {"CuFFTConfig", kTorchFft, kTorchFftSetting},
    {"CuFFTParamsLRUCache", kTorchFft, kTorchFftSetting},
    {"at::native::_exec_fft", kTorchFft, kTorchFftSetting},
    {"at::native::run_single_conv", kTorchDnn, kTorchDnnSetting},
    {"at::native::run_fused_conv", kTorchDnn, kTorchDnnSetting},
    {"at::native::raw_cudnn_convolution", kTorchDnn, kTorchDnnSetting},
    {"/torch/_dynamo/convert_frame.py", "torch.compile's cache of compiled graphs",
     "torch._dynamo.config.recompile_limit, or dynamic=True"},
    {"/torch/_inductor/cudagraph_trees.py", "torch.compile's CUDA graphs, one for each shape",
     "torch._inductor.config.triton.cudagraph_skip_dynamic_graphs"},
    {"/triton/compiler/", "Triton's cache of compiled kernels",
     "do_not_specialize on the kernel's varying arguments"},
    {"_get_cufft_plan_nd", "CuPy's cuFFT plan cache", "cupy.fft.config.get_plan_cache().set_size()"},
    {"/jax/_src/compiler.py", "JAX's cache of compiled functions", "jax.clear_caches()"},
    {"dnnl_primitive_create", "oneDNN's primitive cache", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"},
    {"dnnl::primitive::primitive", "oneDNN's primitive cache", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"},
    {"cublasLtMatmulAlgoGetHeuristic", "cuBLASLt's heuristics cache", "CUBLASLT_HEURISTICS_CACHE_CAPACITY"},
});

}  // namespace

const KnownCache* find_known_cache(StackId stack, const Symbols& symbols) {
  for (const Frame* frame : symbols.frames_of(stack)) {
    for (const KnownCache& cache : kCaches) {
      const std::string_view text =
          symbols.text(cache.function.starts_with('/') ? frame->file : frame->function);
      if (text.find(cache.function) != std::string_view::npos) return &cache;
    }
  }
  return nullptr;
}

}  // namespace vramwhy
