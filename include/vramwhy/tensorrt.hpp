#pragma once

// One deleter for TensorRT's objects. Up to version 7 they must be destroy()ed, and from 10 on deleted; 8
// takes both, and deprecates the first. Whether the destructor is public tells which.
#include <memory>
#include <type_traits>

namespace vramwhy {

struct TensorRtDeleter {
  template <class Object>
  void operator()(Object* object) const {
    dispose(object, std::is_destructible<Object>());
  }

 private:
  template <class Object>
  static void dispose(Object* object, std::true_type /*deletable*/) {
    delete object;
  }
  template <class Object>
  static void dispose(Object* object, std::false_type /*deletable*/) {
    object->destroy();
  }
};

template <class Object>
using TensorRtPointer = std::unique_ptr<Object, TensorRtDeleter>;

}  // namespace vramwhy
