#include "ledger/breakdown.hpp"
#include "ledger/code_origins.hpp"

namespace vramwhy {
namespace {

RowKind kind_of(ResidentKind kind) {
  switch (kind) {
    case ResidentKind::Heap:
      return RowKind::Heap;
    case ResidentKind::FreeHeap:
      return RowKind::FreeHeap;
    case ResidentKind::HeapOverhead:
      return RowKind::HeapOverhead;
    case ResidentKind::Mapping:
      return RowKind::Anonymous;
    case ResidentKind::Pinned:
      return RowKind::Pinned;
    case ResidentKind::Shared:
      return RowKind::SharedMemory;
    case ResidentKind::Stack:
      return RowKind::Stack;
    case ResidentKind::File:
      return RowKind::File;
    case ResidentKind::Driver:
      return RowKind::Driver;
    case ResidentKind::KernelCode:
      return RowKind::KernelCode;
    case ResidentKind::DmaBuffer:
      return RowKind::DmaMapping;
    case ResidentKind::Recorder:
      return RowKind::Recorder;
  }
  return RowKind::Unexplained;
}

}  // namespace

Breakdown break_down_host(const ProcessLedger& process, Blamer& blamer) {
  if (!process.host()) return {};
  RowSet rows;
  for (const Event& event : process.host()->rows) {
    const auto resident = event.as<event::Resident>();
    const std::string_view name = blamer.symbols().text(event.name);
    RowKey key{kind_of(resident.kind), std::string(file_name(name)), std::string(product_of_library(name))};
    const Blame& blame = blamer.blame(event.stack, process.facts().executable);
    const bool is_code = key.kind == RowKind::KernelCode;
    if (event.stack != 0) key = make_key(key.kind, blame, is_code ? blame.driver_call : name);
    if (is_code) set_code_owner(key, name);
    if (key.kind == RowKind::Heap && key.product.empty() && !blame.driver_call.empty())
      key.subject = blame.compiler == Compiler::None ? "the CUDA driver" : name_of(blame.compiler);
    if (key.kind == RowKind::Heap && key.subject.empty() && blame.graphics)
      key.subject = "the graphics driver";
    if (key.kind == RowKind::Pinned && is_pytorch_library(key.owner)) key.subject = "PyTorch";
    Row& row = rows.add(key, static_cast<int64_t>(resident.bytes), resident.count, resident.estimated != 0);
    if (event.stack != 0 && !is_code)
      row.allocated_bytes = row.allocated_bytes.value_or(0) + static_cast<int64_t>(resident.allocated_bytes);
  }
  Breakdown breakdown = balance(rows, process.total_on(kHost));
  breakdown.time_ns = process.host()->time_ns;
  breakdown.host = process.host()->reading;
  return breakdown;
}

}  // namespace vramwhy
