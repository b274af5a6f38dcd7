// Usage: inference-loop-tensorrt healthy|forgotten-destroy
// The same loop on TensorRT 8.5 or later. Its marks give library-startup's stages too.
#include <NvInfer.h>
#include <cuda_runtime_api.h>

#include <string>
#include <vector>
#include <vramwhy/mark.hpp>
#include <vramwhy/tensorrt.hpp>

#include "common/check.hpp"

namespace {

constexpr int kColours = 3, kSide = 130, kFilters = 64;

class Logger : public nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) std::fprintf(stderr, "%s\n", message);
  }
} logger;

template <class Object>
vramwhy::TensorRtPointer<Object> own(Object* object) {
  CHECK(object == nullptr);
  return vramwhy::TensorRtPointer<Object>(object);
}

vramwhy::TensorRtPointer<nvinfer1::IHostMemory> build_plan() {
  const std::vector<float> filters(kFilters * kColours * 9, 0.1F);
  const auto builder = own(nvinfer1::createInferBuilder(logger));
  const auto network = own(builder->createNetworkV2(NV_TENSORRT_MAJOR < 10 ? 1 : 0));  // 1: an explicit batch
  nvinfer1::ITensor* image =
      network->addInput("image", nvinfer1::DataType::kFLOAT, nvinfer1::Dims4(1, kColours, kSide, kSide));
  const nvinfer1::Weights weights{nvinfer1::DataType::kFLOAT, filters.data(),
                                  static_cast<int64_t>(filters.size())};
  nvinfer1::ITensor* features =
      network->addConvolutionNd(*image, kFilters, nvinfer1::DimsHW(3, 3), weights, {})->getOutput(0);
  nvinfer1::ITensor* output =
      network->addActivation(*features, nvinfer1::ActivationType::kRELU)->getOutput(0);
  output->setName("features");
  network->markOutput(*output);
  return own(builder->buildSerializedNetwork(*network, *own(builder->createBuilderConfig())));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string form = argc == 2 ? argv[1] : "";
  if (form != "healthy" && form != "forgotten-destroy") {
    std::fputs("usage: inference-loop-tensorrt healthy|forgotten-destroy\n", stderr);
    return 2;
  }
  void* image = nullptr;
  void* features = nullptr;
  CHECK(cudaMalloc(&image, sizeof(float) * kColours * kSide * kSide));
  CHECK(cudaMalloc(&features, sizeof(float) * kFilters * kSide * kSide));
  vramwhy::mark("context");
  const auto plan = build_plan();
  const auto runtime = own(nvinfer1::createInferRuntime(logger));
  vramwhy::mark("TensorRT");
  const auto engine = own(runtime->deserializeCudaEngine(plan->data(), plan->size()));
  for (int i = 0; i < 20; ++i) {
    nvinfer1::IExecutionContext* context = engine->createExecutionContext();
    CHECK(context == nullptr || !context->setTensorAddress("image", image) ||
          !context->setTensorAddress("features", features));
    CHECK(!context->enqueueV3(cudaStreamPerThread));
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    if (form == "healthy") delete context;
    vramwhy::mark("iteration");
  }
}
