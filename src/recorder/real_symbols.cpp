#include "recorder/real_symbols.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <string_view>

#include "preload/libc_dlsym.hpp"
#include "recorder/attach/late_binding.hpp"
#include "recorder/stack/libraries.hpp"

// NOLINTBEGIN(readability-identifier-naming): the linker defines these
extern "C" const char __ehdr_start[] __attribute__((visibility("hidden")));
extern "C" const char __etext[] __attribute__((visibility("hidden")));
// NOLINTEND(readability-identifier-naming)

namespace vramwhy::recorder {
namespace {

using Path = std::array<char, 1024>;

// Copies the path of the first library that `matches(info, index)`. It is copied because dlopen may not
// be called while the loader's list is locked.
template <class Predicate>
bool find_library(Predicate matches, Path& path) {
  size_t index = 0;
  return for_each_library([&](const dl_phdr_info& info) {
    if (!matches(info, index++)) return false;
    path = {};
    std::strncpy(path.data(), info.dlpi_name, path.size() - 1);
    return true;
  });
}

bool find_library_at(const void* address, Path& path) {
  return find_library([&](const dl_phdr_info& info, size_t) { return extent_of(info).contains(address); },
                      path);
}

// Searches a loaded library and its dependencies.
void* find_in(const Path& path, const char* symbol) {
  static Next<int(void*)> real_dlclose("dlclose");
  void* library = path[0] == '\0' ? nullptr : dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  void* address = real_dlsym()(library, symbol);
  real_dlclose(library);
  return is_in_recorder(address) ? nullptr : address;
}

bool is_in_nvidia_library(const void* address) {
  Path path{};
  return find_library_at(address, path) &&
         (std::strstr(path.data(), "/libcu") != nullptr || std::strstr(path.data(), "/libnccl") != nullptr);
}

}  // namespace

DlsymFunction real_dlsym() {
  static std::atomic<DlsymFunction> cached{nullptr};
  DlsymFunction function = cached.load(std::memory_order_relaxed);
  if (function == nullptr) {
    function = libc_dlsym();
    cached.store(function, std::memory_order_relaxed);
  }
  return function;
}

void* find_next(const char* symbol) {
  const int saved_errno = errno;
  void* address = attach::is_loaded_late() ? attach::find_global(symbol) : real_dlsym()(RTLD_NEXT, symbol);
  if (address == nullptr) dlerror();  // the program must not find our failure there
  errno = saved_errno;
  return address;
}

void* find_ahead(const char* symbol) {
  void* function = real_dlsym()(RTLD_DEFAULT, symbol);
  Dl_info library{};
  void* entry = nullptr;
  if (is_in_recorder(function) || dladdr1(function, &library, &entry, RTLD_DL_SYMENT) == 0) return nullptr;
  // A program that only takes the function's address has an undefined symbol there.
  return entry != nullptr && static_cast<Elf64_Sym*>(entry)->st_shndx != SHN_UNDEF ? function : nullptr;
}

void* find_for_caller(const char* symbol, const void* caller) {
  // Another preload's hook comes first. Otherwise the caller's own dependency does, because two major
  // versions of cuBLAS can be loaded at once and only symbol versions keep them apart.
  void* global = find_next(symbol);
  if (global != nullptr && !is_in_nvidia_library(global)) return global;
  Path path{};
  void* own = find_library_at(caller, path) ? find_in(path, symbol) : nullptr;
  dlerror();
  return own != nullptr ? own : global;
}

void* find_anywhere(const char* symbol) {
  void* address = nullptr;
  Path path{};
  for (size_t wanted = 0; address == nullptr; ++wanted) {
    if (!find_library([&](const dl_phdr_info&, size_t index) { return index == wanted; }, path)) break;
    address = find_in(path, symbol);
  }
  dlerror();
  return address;
}

void* find_and_keep(const char* symbol, const void* caller) {
  void* found = find_for_caller(symbol, caller);
  if (found == nullptr) found = find_anywhere(symbol);
  if (Dl_info library{}; dladdr(found, &library) != 0) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return found;
}

bool is_in_recorder(const void* address) { return address >= __ehdr_start && address < __etext; }

}  // namespace vramwhy::recorder
