// Usage: library-startup keep|destroy|reset|worker
// Runs one inference, and then tries one way of getting the memory back.
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <vramwhy/cublas.hpp>
#include <vramwhy/cudnn.hpp>
#include <vramwhy/mark.hpp>

#include "common/check.hpp"
#include "common/network.hpp"

namespace {

void infer_then(const std::string& way) {
  CHECK(cudaFree(nullptr));
  vramwhy::mark("context");
  vramwhy::CublasHandle blas;
  CHECK(cublasCreate(blas.put()));
  vramwhy::mark("cuBLAS");
  vramwhy::CudnnHandle dnn;
  CHECK(cudnnCreate(dnn.put()));
  vramwhy::mark("cuDNN");
  {
    Network network(dnn.get(), blas.get());
    std::printf("class %d\n", network.infer());
    vramwhy::mark("inference");
  }
  if (way == "keep" || way == "worker") {
    dnn.release();
    blas.release();
  }
  dnn.reset();
  blas.reset();
  if (way == "reset") CHECK(cudaDeviceReset());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string way = argc == 2 ? argv[1] : "";
  if (way != "keep" && way != "destroy" && way != "reset" && way != "worker") {
    std::fputs("usage: library-startup keep|destroy|reset|worker\n", stderr);
    return 2;
  }
  vramwhy::mark("start");
  int status = 0;
  if (way != "worker") {
    infer_then(way);
  } else if (fork() == 0) {  // before any CUDA call: a context does not survive a fork
    infer_then(way);
    return 0;
  } else {
    wait(&status);
  }
  vramwhy::mark("released");
  return status == 0 ? 0 : 1;
}
