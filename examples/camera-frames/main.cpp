// Usage: camera-frames fixed|unreleased-frames|undestroyed-surfaces|registered-textures|abort
// CUDA copies each frame of an EGLStream to a GL texture, whose pixels are then checked.
#include <GLES3/gl3.h>
#include <unistd.h>

#include <array>
#include <set>
#include <string>
#include <vramwhy/cuda.hpp>
#include <vramwhy/egl_stream.hpp>

#include "camera.hpp"
#include "common/check.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): cudaGL.h would bring in desktop GL's header
extern "C" CUresult cuGraphicsGLRegisterImage(CUgraphicsResource*, GLuint, GLenum, unsigned);

namespace {

constexpr const char* kCopy = R"(
.version 6.5
.target sm_52
.address_size 64
.visible .entry copy_pixels(.param .u64 source, .param .u64 target) {
  .reg .b32 %x, %y, %pixel;
  .reg .b64 %source, %target;
  ld.param.u64 %source, [source];
  ld.param.u64 %target, [target];
  mov.u32 %x, %ctaid.x;
  mov.u32 %y, %tid.x;
  mad.lo.u32 %x, %x, 64, %y;
  shl.b32 %x, %x, 2;
  mov.u32 %y, %ctaid.y;
  suld.b.2d.b32.trap {%pixel}, [%source, {%x, %y}];
  sust.b.2d.b32.trap [%target, {%x, %y}], {%pixel};
  ret;
})";

std::string form;

CUDA_RESOURCE_DESC describe(CUarray array) {
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = array;
  return resource;
}

// Each faulty form lets go of one owner.
void copy_to_texture(CUeglStreamConnection* connection, GLuint texture, CUfunction copy, int number) {
  auto frame = vramwhy::acquire_frame(connection, CUDA_EGL_INFINITE_TIMEOUT);  // site: acquire
  CUeglFrame planes{};
  CHECK(cuGraphicsResourceGetMappedEglFrame(&planes, frame.get(), 0, 0));
  CHECK(planes.frameType != CU_EGL_FRAME_TYPE_ARRAY);

  vramwhy::GraphicsResource registered;
  constexpr unsigned kFlags = CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST;
  CHECK(cuGraphicsGLRegisterImage(registered.put(), texture, GL_TEXTURE_2D, kFlags));  // site: register
  const auto mapped = vramwhy::map_resource(registered.get());
  CUarray pixels = nullptr;
  CHECK(cuGraphicsSubResourceGetMappedArray(&pixels, mapped.get(), 0, 0));

  const CUDA_RESOURCE_DESC from = describe(planes.frame.pArray[0]), to = describe(pixels);
  vramwhy::SurfaceObject source, target;
  CHECK(cuSurfObjectCreate(source.put(), &from));  // site: surface
  CHECK(cuSurfObjectCreate(target.put(), &to));
  std::array surfaces{source.get(), target.get()};
  std::array<void*, 2> arguments{&surfaces[0], &surfaces[1]};
  CHECK(cuLaunchKernel(copy, kWidth / 64, kHeight, 1, 64, 1, 1, 0, nullptr, arguments.data(), nullptr));
  CHECK(cuCtxSynchronize());

  if (form == "unreleased-frames") frame.release();
  if (form == "undestroyed-surfaces") source.release();
  if (form == "registered-textures") registered.release();
  if (form == "abort" && number == 50) std::abort();
}

void show(Camera& camera, CUeglStreamConnection* connection, CUfunction copy, GLuint framebuffer,
          int number) {
  const uint32_t colour = camera.capture(number);
  GLuint texture = 0;
  glGenTextures(1, &texture);
  glBindTexture(GL_TEXTURE_2D, texture);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, kWidth, kHeight);
  copy_to_texture(connection, texture, copy, number);

  uint32_t pixel = 0;
  glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
  glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
  glReadPixels(number * 7 % kWidth, number % kHeight, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, &pixel);
  CHECK(pixel != colour);
  glDeleteTextures(1, &texture);  // site: delete-texture
}

}  // namespace

int main(int argc, char** argv) try {
  form = argc == 2 ? argv[1] : "";
  if (!std::set<std::string>{"fixed", "unreleased-frames", "undestroyed-surfaces", "registered-textures",
                             "abort"}
           .contains(form)) {
    std::fputs(
        "usage: camera-frames fixed|unreleased-frames|undestroyed-surfaces|registered-textures|abort\n",
        stderr);
    return 2;
  }
  Camera camera;
  const auto context = vramwhy::retain_primary_context();
  const auto current = vramwhy::make_current(context.get());
  vramwhy::Module module;
  CUfunction copy = nullptr;
  CHECK(cuModuleLoadData(module.put(), kCopy));
  CHECK(cuModuleGetFunction(&copy, module.get(), "copy_pixels"));
  CUeglStreamConnection connection = nullptr;
  CHECK(cuEGLStreamConsumerConnect(&connection, camera.stream()));
  camera.start();
  GLuint framebuffer = 0;
  glGenFramebuffers(1, &framebuffer);

  const int frames = form == "fixed" ? 1000 : 200;
  for (int number = 0; number < frames; ++number) {
    alarm(5);  // ends a stall
    show(camera, &connection, copy, framebuffer, number);
  }
  alarm(0);
  std::printf("%d frames, all with the right pixels\n", frames);
  CHECK(cuEGLStreamConsumerDisconnect(&connection));
} catch (const std::exception& error) {
  std::fprintf(stderr, "camera-frames: %s\n", error.what());
  return 1;
}
