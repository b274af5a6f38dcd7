#pragma once

#include "recorder/cuda/hook.hpp"

// Readers for the structures of EGL, GL and Jetson's buffer libraries. Offsets hold from CUDA 10.2 to 13.
namespace vramwhy::recorder::cuda {

// The arguments are the connection, and a frame by value that begins with its first plane.
inline uint64_t presented_frame(const Call& call) {
#if defined(__x86_64__)
  return call.words[6];
#else
  return out<1>(call);
#endif
}

// A registration is of a GL name, which is unique only among its kind.
inline uint64_t registered_image(const Call& call) {
  constexpr uint64_t kRenderbuffer = 0x8d41;
  return int_arg<1>(call) |
         static_cast<uint64_t>(int_arg<2>(call) == kRenderbuffer ? ObjectKind::GlRenderbuffer
                                                                 : ObjectKind::GlTexture)
             << 56;
}
inline uint64_t registered_buffer(const Call& call) {
  return int_arg<1>(call) | static_cast<uint64_t>(ObjectKind::GlBuffer) << 56;
}

// Of a CUDA_RESOURCE_DESC, whose every form begins with an array or a pointer.
inline uint64_t described_resource(const Call& call) {
  return call.words[1] == 0 ? 0 : field<uint64_t>(call.words[1], 8);
}

// Of a CUDA_MEMCPY2D.
inline uint64_t copy_source(const Call& call) {
  constexpr uint32_t kOnHost = 1, kInArray = 3;
  constexpr size_t kTypeAt = 16, kPointerAt = 32, kArrayAt = 40;
  const auto type = call.words[0] == 0 ? kOnHost : field<uint32_t>(call.words[0], kTypeAt);
  return type == kOnHost ? 0 : field<uint64_t>(call.words[0], type == kInArray ? kArrayAt : kPointerAt);
}

}  // namespace vramwhy::recorder::cuda
