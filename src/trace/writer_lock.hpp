#pragma once

#include <fcntl.h>

#include <cerrno>

// A collector locks its trace, which tells a recording in progress from one that was cut short. A file system
// without locks only loses that distinction.
namespace vramwhy {

// Holds until the descriptor is closed. False if another collector has it.
inline bool lock_for_writing(int descriptor) {
  struct flock whole {
    F_WRLCK, SEEK_SET
  };
  return fcntl(descriptor, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

inline bool has_writer(int descriptor) {
  struct flock whole {
    F_RDLCK, SEEK_SET
  };
  return fcntl(descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

}  // namespace vramwhy
