#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <cstdint>

constexpr int kWidth = 1920, kHeight = 1080;

// OpenGL in place of a camera: it draws frames into an EGLStream, with no display.
class Camera {
 public:
  Camera();
  ~Camera();
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;

  [[nodiscard]] EGLStreamKHR stream() const { return stream_; }

  // The consumer must have connected. This thread's GL context is then the camera's.
  void start();

  // Returns the colour that it filled the frame with, as RGBA bytes.
  uint32_t capture(int frame);

 private:
  EGLDisplay display_;
  EGLStreamKHR stream_;
  EGLSurface surface_ = EGL_NO_SURFACE;
};
