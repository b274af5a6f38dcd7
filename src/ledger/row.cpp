#include "ledger/row.hpp"

#include <algorithm>

#include "ledger/code_origins.hpp"

namespace vramwhy {

std::string_view name_of(RowKind kind) {
  switch (kind) {
    case RowKind::Context:
      return "context";
    case RowKind::LocalMemory:
      return "local-memory";
    case RowKind::KernelCode:
      return "kernel-code";
    case RowKind::DeviceHeap:
      return "device-heap";
    case RowKind::LibraryState:
      return "library-state";
    case RowKind::Buffer:
      return "buffer";
    case RowKind::Array:
      return "array";
    case RowKind::Slack:
      return "slack";
    case RowKind::Tensor:
      return "tensor";
    case RowKind::IdlePool:
      return "idle-pool";
    case RowKind::Fragments:
      return "pool-fragments";
    case RowKind::Pool:
      return "pool";
    case RowKind::Stream:
      return "stream";
    case RowKind::Event:
      return "event";
    case RowKind::Graph:
      return "graph";
    case RowKind::Graphics:
      return "graphics";
    case RowKind::VideoBuffer:
      return "video-buffer";
    case RowKind::DmaMapping:
      return "dma-buf-mapping";
    case RowKind::Driver:
      return "driver";
    case RowKind::Managed:
      return "managed";
    case RowKind::Exported:
      return "exported";
    case RowKind::Imported:
      return "imported";
    case RowKind::Pinned:
      return "pinned";
    case RowKind::Heap:
      return "heap";
    case RowKind::FreeHeap:
      return "free-heap";
    case RowKind::HeapOverhead:
      return "heap-overhead";
    case RowKind::Anonymous:
      return "anonymous";
    case RowKind::SharedMemory:
      return "shared-memory";
    case RowKind::Stack:
      return "stack";
    case RowKind::File:
      return "file";
    case RowKind::Recorder:
      return "recorder";
    case RowKind::Unexplained:
      break;
  }
  return "unexplained";
}

RowKey make_key(RowKind kind, const Blame& blame, std::string_view fallback_call) {
  const std::string_view call = blame.backward && blame.product.empty() ? "backward pass"
                                : blame.entry.empty()                   ? fallback_call
                                                                        : blame.entry;
  return {kind,
          std::string(file_name(blame.owner)),
          std::string(blame.product),
          std::string(call),
          "",
          blame.site,
          blame.element_name == nullptr ? "" : *blame.element_name,
          blame.stack};
}

void set_code_owner(RowKey& key, std::string_view path) {
  if (key.owner != file_name(path) && !key.site.empty() && key.site.binary != file_name(path))
    key.product = product_of_library(path);
  if (key.site.binary == file_name(path) && key.owner != key.site.binary) key.product.clear();
  key.owner = file_name(path);
}

Row& RowSet::add(const RowKey& key, int64_t bytes, uint64_t count, bool estimated) {
  auto entry = rows_.find(key);
  if (entry == rows_.end()) entry = rows_.emplace(key, Row{key}).first;
  Row& row = entry->second;
  row.bytes += bytes;
  row.count += count;
  row.estimated = row.estimated || estimated;
  return row;
}

int64_t RowSet::total() const {
  int64_t sum = 0;
  for (const auto& [key, row] : rows_) sum += row.bytes;
  return sum;
}

std::vector<Row> RowSet::sorted() const {
  std::vector<Row> rows;
  for (const auto& [key, row] : rows_) {
    if (row.bytes != 0 || row.allocated_bytes.value_or(0) != 0) rows.push_back(row);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.bytes > b.bytes; });
  return rows;
}

}  // namespace vramwhy
