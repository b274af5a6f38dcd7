#pragma once

#include <cudaEGL.h>

#include "handle.hpp"

namespace vramwhy {
namespace detail {

struct ReleaseFrame {
  CUeglStreamConnection* connection;
  CUstream* stream;
  void operator()(CUgraphicsResource frame) const {
    cuEGLStreamConsumerReleaseFrame(connection, frame, stream);
  }
};

}  // namespace detail

// A frame of an EGLStream, which goes back to the producer with its owner. It is empty if none came in time.
using AcquiredFrame = Owner<CUgraphicsResource, detail::ReleaseFrame>;
inline AcquiredFrame acquire_frame(CUeglStreamConnection* connection, unsigned timeout_us,
                                   CUstream* stream = nullptr) {
  CUgraphicsResource frame = nullptr;
  const CUresult status = cuEGLStreamConsumerAcquireFrame(connection, &frame, stream, timeout_us);
  if (status == CUDA_ERROR_LAUNCH_TIMEOUT) return {};
  check(status, "cuEGLStreamConsumerAcquireFrame");
  return AcquiredFrame(frame, {connection, stream});
}

}  // namespace vramwhy
