// A frame loop with two things that grow. The thumbnail cache is bounded. The previews are never freed.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <thread>
#include <vector>
#include <vramwhy/mark.hpp>

namespace {

constexpr size_t kFrameBytes = 1920 * 1080 * 3, kCachedThumbnails = 20;
using Image = std::vector<unsigned char>;

unsigned char* make_preview(const Image& frame) {
  auto* preview = static_cast<unsigned char*>(std::malloc(frame.size() / 4));  // site: preview
  std::memcpy(preview, frame.data(), frame.size() / 4);
  return preview;
}

}  // namespace

int main() {
  std::deque<Image> thumbnails;
  unsigned sum = 0;
  for (int i = 0; i < 60; ++i) {
    const Image frame(kFrameBytes, static_cast<unsigned char>(i));
    thumbnails.emplace_back(frame.begin(), frame.begin() + kFrameBytes / 16);
    if (thumbnails.size() > kCachedThumbnails) thumbnails.pop_front();
    const unsigned char* volatile preview = make_preview(frame);
    sum += preview[0];
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    vramwhy::mark("frame");
  }
  std::printf("host-leak: 60 frames, checksum %u\n", sum);
}
