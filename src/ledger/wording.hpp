#pragma once

#include <concepts>
#include <string>

#include "ledger/row.hpp"

// The phrases that the formats for people share.
namespace vramwhy {

// "5,404"
std::string grouped(int64_t number);

// In MiB and without the unit, for a column: "5,404", "0.5".
std::string mebibytes(int64_t bytes);
std::string signed_mebibytes(int64_t bytes);

// With the unit that suits it: "3.0 MiB", "512 B".
std::string size_text(double bytes);
template <std::integral Integer>
std::string size_text(Integer bytes) {
  return size_text(static_cast<double>(bytes));
}

// "GPU 0" for "gpu:0".
std::string space_text(std::string_view name);

std::string duration_text(double seconds);

// "3 streams"
std::string count_text(uint64_t count, std::string_view noun);

// Without control characters, which names from a trace could use on a terminal.
std::string printable(std::string_view text);

// Cut in the middle to fit a table's label.
std::string shortened(std::string_view name);

// What makes nvcc build native code for a GPU.
std::string gencode_flag(uint64_t capability);

// On one short line.
std::string command_text(const std::vector<std::string>& command);

// "load_model() model.cpp:88"
std::string site_text(const Site& site);

// "cudnnCreate <- load_model() model.cpp:88"
std::string origin_text(std::string_view call, const Site& site);
std::string origin_text(const RowKey& row);

// "local memory for kernel deblur", "cuDNN state" and so on.
std::string label_of(const RowKey& row);

}  // namespace vramwhy
