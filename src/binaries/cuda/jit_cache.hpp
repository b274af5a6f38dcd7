#pragma once

#include <filesystem>

#include "binaries/cuda/code_image.hpp"

// The folder in which the driver keeps what it has compiled.
namespace vramwhy::jit_cache {

struct Entry {
  std::string_view ptx;  // empty if something else was compiled or linked
  Bytes cubin;
};

bool is_cache(const std::filesystem::path& folder);

// The files of its entries, sorted.
std::vector<std::filesystem::path> entry_files(const std::filesystem::path& folder);

// Where the driver keeps it, given CUDA_CACHE_PATH and HOME, either of which may be empty.
std::filesystem::path folder_for(const std::string& chosen, const std::string& home);

size_t entries_since(const std::filesystem::path& folder, std::filesystem::file_time_type time);

bool is_entry(Bytes file);

// Throws Damaged.
Entry read_entry(Bytes file);

// The same for a PTX text in a binary and in the cache, which differ in what surrounds it.
size_t fingerprint(std::string_view ptx);

}  // namespace vramwhy::jit_cache
