#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

// How a ring reaches the collector. The recorder makes an anonymous memory file and sends it over the
// collector's abstract socket, then closes both descriptors. Nothing exists in the file system.
namespace vramwhy::ring {

// Holds "<socket id>:<secret>:<collector's pid>", each in hexadecimal. The socket's name is public;
// the secret, which only the process tree knows, keeps other users out.
constexpr const char* kCollectorVariable = "VRAMWHY_COLLECTOR";
constexpr const char* kFileName = "vramwhy-ring";

struct Hello {
  uint64_t secret;
  uint64_t parent_pid;
  uint64_t fork_token;
  uint64_t time_ns;
};

struct SocketAddress {
  explicit SocketAddress(uint64_t id) {
    address.sun_family = AF_UNIX;
    char* next = address.sun_path + 1;  // the leading NUL makes it abstract
    for (const char* prefix = "vramwhy-"; *prefix != '\0'; ++prefix) *next++ = *prefix;
    for (int shift = 60; shift >= 0; shift -= 4) *next++ = "0123456789abcdef"[id >> shift & 15];
    length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + (next - address.sun_path));
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t length = 0;
};

// A Hello with room for one descriptor, ready for sendmsg or recvmsg.
struct HelloMessage {
  HelloMessage() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  HelloMessage(const HelloMessage&) = delete;
  HelloMessage& operator=(const HelloMessage&) = delete;

  void attach(int descriptor) {
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  }

  // The descriptor that was received, or -1.
  int attached() {
    int descriptor = -1;
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof descriptor)) {
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    }
    return descriptor;
  }

  Hello hello{};
  iovec data{&hello, sizeof hello};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace vramwhy::ring
