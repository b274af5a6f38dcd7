#pragma once

#include <cublas_v2.h>
#include <cudnn.h>

#include <vector>

// A small image classifier: a 3x3 convolution, ReLU and average pooling on cuDNN, then a dense layer on
// cuBLAS.
class Network {
 public:
  Network(cudnnHandle_t dnn, cublasHandle_t blas);
  ~Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // Classifies a fixed image. Exits if the scores are not those that the CPU computes.
  int infer();

 private:
  float* upload(const std::vector<float>& values);

  cudnnHandle_t dnn_;
  cublasHandle_t blas_;
  cudnnTensorDescriptor_t image_shape_{}, features_shape_{}, pooled_shape_{};
  cudnnFilterDescriptor_t filter_shape_{};
  cudnnConvolutionDescriptor_t convolution_{};
  cudnnActivationDescriptor_t relu_{};
  cudnnPoolingDescriptor_t pooling_{};
  std::vector<float*> buffers_;
  float *image_, *filters_, *weights_, *features_, *pooled_, *scores_;
};
