#include "common/network.hpp"

#include <algorithm>
#include <cmath>

#include "common/check.hpp"

namespace {

constexpr int kColours = 3, kSide = 130, kOutSide = kSide - 2, kFilters = 64, kClasses = 10;

std::vector<float> pattern(int count, float step) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = std::sin(step * static_cast<float>(i));
  return values;
}

const std::vector<float> kImage = pattern(kColours * kSide * kSide, 0.37F);
const std::vector<float> kFilterValues = pattern(kFilters * kColours * 9, 1.3F);
const std::vector<float> kWeights = pattern(kClasses * kFilters, 0.71F);

float convolve(int filter, int y, int x) {
  float sum = 0;
  for (int tap = 0; tap < kColours * 9; ++tap) {
    sum += kFilterValues[filter * kColours * 9 + tap] *
           kImage[(tap / 9 * kSide + y + tap / 3 % 3) * kSide + x + tap % 3];
  }
  return sum;
}

std::vector<double> scores_on_cpu() {
  std::vector<double> scores(kClasses);
  for (int filter = 0; filter < kFilters; ++filter) {
    double sum = 0;
    for (int pixel = 0; pixel < kOutSide * kOutSide; ++pixel)
      sum += std::max(0.0F, convolve(filter, pixel / kOutSide, pixel % kOutSide));
    for (int label = 0; label < kClasses; ++label)
      scores[label] += kWeights[filter * kClasses + label] * sum / (kOutSide * kOutSide);
  }
  return scores;
}

cudnnTensorDescriptor_t describe(int channels, int side) {
  cudnnTensorDescriptor_t shape = nullptr;
  CHECK(cudnnCreateTensorDescriptor(&shape));
  CHECK(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, channels, side, side));
  return shape;
}

}  // namespace

float* Network::upload(const std::vector<float>& values) {
  void* buffer = nullptr;
  CHECK(cudaMalloc(&buffer, values.size() * sizeof(float)));
  CHECK(cudaMemcpy(buffer, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
  return buffers_.emplace_back(static_cast<float*>(buffer));
}

Network::Network(cudnnHandle_t dnn, cublasHandle_t blas)
    : dnn_(dnn),
      blas_(blas),
      image_shape_(describe(kColours, kSide)),
      features_shape_(describe(kFilters, kOutSide)),
      pooled_shape_(describe(kFilters, 1)),
      image_(upload(kImage)),
      filters_(upload(kFilterValues)),
      weights_(upload(kWeights)),
      features_(upload(std::vector<float>(kFilters * kOutSide * kOutSide))),
      pooled_(upload(std::vector<float>(kFilters))),
      scores_(upload(std::vector<float>(kClasses))) {
  CHECK(cudnnCreateFilterDescriptor(&filter_shape_));
  CHECK(cudnnSetFilter4dDescriptor(filter_shape_, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, kFilters, kColours, 3,
                                   3));
  CHECK(cudnnCreateConvolutionDescriptor(&convolution_));
  CHECK(cudnnSetConvolution2dDescriptor(convolution_, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT));
  CHECK(cudnnCreateActivationDescriptor(&relu_));
  CHECK(cudnnSetActivationDescriptor(relu_, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
  CHECK(cudnnCreatePoolingDescriptor(&pooling_));
  CHECK(cudnnSetPooling2dDescriptor(pooling_, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
                                    CUDNN_NOT_PROPAGATE_NAN, kOutSide, kOutSide, 0, 0, kOutSide, kOutSide));
}

Network::~Network() {
  for (float* buffer : buffers_) cudaFree(buffer);
  for (cudnnTensorDescriptor_t shape : {image_shape_, features_shape_, pooled_shape_})
    cudnnDestroyTensorDescriptor(shape);
  cudnnDestroyFilterDescriptor(filter_shape_);
  cudnnDestroyConvolutionDescriptor(convolution_);
  cudnnDestroyActivationDescriptor(relu_);
  cudnnDestroyPoolingDescriptor(pooling_);
}

int Network::infer() {
  constexpr float kOne = 1, kZero = 0;
  constexpr auto kAlgorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  size_t workspace_bytes = 0;
  void* workspace = nullptr;
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(dnn_, image_shape_, filter_shape_, convolution_,
                                                features_shape_, kAlgorithm, &workspace_bytes));
  CHECK(cudaMalloc(&workspace, workspace_bytes));
  CHECK(cudnnConvolutionForward(dnn_, &kOne, image_shape_, image_, filter_shape_, filters_, convolution_,
                                kAlgorithm, workspace, workspace_bytes, &kZero, features_shape_, features_));
  CHECK(cudnnActivationForward(dnn_, relu_, &kOne, features_shape_, features_, &kZero, features_shape_,
                               features_));
  CHECK(
      cudnnPoolingForward(dnn_, pooling_, &kOne, features_shape_, features_, &kZero, pooled_shape_, pooled_));
  CHECK(cublasSgemm(blas_, CUBLAS_OP_N, CUBLAS_OP_N, kClasses, 1, kFilters, &kOne, weights_, kClasses,
                    pooled_, kFilters, &kZero, scores_, kClasses));
  std::vector<float> scores(kClasses);
  CHECK(cudaMemcpy(scores.data(), scores_, sizeof(float) * kClasses, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(workspace));

  // The tolerance allows for tensor cores' shorter mantissa.
  static const std::vector<double> expected = scores_on_cpu();
  for (int label = 0; label < kClasses; ++label)
    CHECK(std::abs(scores[label] - expected[label]) > 0.05 + 0.01 * std::abs(expected[label]));
  return static_cast<int>(std::max_element(scores.begin(), scores.end()) - scores.begin());
}
