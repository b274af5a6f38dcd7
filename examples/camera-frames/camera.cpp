#include "camera.hpp"

#include <GLES3/gl3.h>

#include <array>

#include "common/check.hpp"

#define EXTENSION(Type, name) reinterpret_cast<Type>(eglGetProcAddress(#name))

Camera::Camera() {
  EGLDeviceEXT device = nullptr;
  EGLint count = 0;
  CHECK(!EXTENSION(PFNEGLQUERYDEVICESEXTPROC, eglQueryDevicesEXT)(1, &device, &count) || count == 0);
  display_ = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
  CHECK(!eglInitialize(display_, nullptr, nullptr));
  const std::array<EGLint, 3> fifo{EGL_STREAM_FIFO_LENGTH_KHR, 4, EGL_NONE};
  stream_ = EXTENSION(PFNEGLCREATESTREAMKHRPROC, eglCreateStreamKHR)(display_, fifo.data());
  CHECK(stream_ == EGL_NO_STREAM_KHR);
}

void Camera::start() {
  const std::array<EGLint, 13> wanted{EGL_SURFACE_TYPE,
                                      EGL_STREAM_BIT_KHR,
                                      EGL_RENDERABLE_TYPE,
                                      EGL_OPENGL_ES3_BIT,
                                      EGL_RED_SIZE,
                                      8,
                                      EGL_GREEN_SIZE,
                                      8,
                                      EGL_BLUE_SIZE,
                                      8,
                                      EGL_ALPHA_SIZE,
                                      8,
                                      EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  CHECK(!eglChooseConfig(display_, wanted.data(), &config, 1, &count) || count == 0);
  const std::array<EGLint, 5> size{EGL_WIDTH, kWidth, EGL_HEIGHT, kHeight, EGL_NONE};
  surface_ = EXTENSION(PFNEGLCREATESTREAMPRODUCERSURFACEKHRPROC, eglCreateStreamProducerSurfaceKHR)(
      display_, config, stream_, size.data());
  const std::array<EGLint, 3> version{EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
  EGLContext context = eglCreateContext(display_, config, EGL_NO_CONTEXT, version.data());
  CHECK(!eglMakeCurrent(display_, surface_, surface_, context));
}

// Red and blue are equal, so the stream may store them in either order.
uint32_t Camera::capture(int frame) {
  const uint32_t outer = frame % 256, green = frame / 256 * 16 % 256;
  glBindFramebuffer(GL_FRAMEBUFFER, 0);
  glClearColor(static_cast<float>(outer) / 255, static_cast<float>(green) / 255,
               static_cast<float>(outer) / 255, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  CHECK(!eglSwapBuffers(display_, surface_));
  return outer | green << 8 | outer << 16 | 0xffU << 24;
}

Camera::~Camera() {
  eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  eglTerminate(display_);
}
