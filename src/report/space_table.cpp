#include "report/space_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/wording.hpp"

namespace vramwhy {
namespace {

constexpr size_t kMostGroups = 10, kMostSites = 3;
constexpr int64_t kSitesShownFromShare = 20;  // a group of at least a twentieth of the total

struct Group {
  std::string label;
  int64_t bytes = 0;
  uint64_t count = 0;
  std::vector<const Row*> rows;  // largest first
};

bool is_users_own(const RowKey& row) { return !row.site.empty() && row.site.binary == row.owner; }

std::string owned(std::string_view things, const RowKey& row) {
  if (is_users_own(row)) return fmt::format("your {}", things);
  return row.owner.empty() ? std::string(things) : fmt::format("{} of {}", things, row.owner);
}

bool count_means_something(RowKind kind) {
  return kind == RowKind::Buffer || kind == RowKind::Array || kind == RowKind::Stream ||
         kind == RowKind::Event || kind == RowKind::Managed || kind == RowKind::Context ||
         kind == RowKind::Exported || kind == RowKind::Imported;
}

std::vector<Group> group(const std::vector<Row>& rows) {
  std::vector<Group> groups;
  std::map<std::string, size_t> indices;
  for (const Row& row : rows) {
    const auto [entry, added] = indices.try_emplace(label_of(row), groups.size());
    if (added) groups.push_back({entry->first});
    Group& group = groups[entry->second];
    group.bytes += row.bytes;
    group.count += row.count;
    group.rows.push_back(&row);
  }
  std::stable_sort(groups.begin(), groups.end(),
                   [](const Group& a, const Group& b) { return std::abs(a.bytes) > std::abs(b.bytes); });
  return groups;
}

std::string detail_of(const Row& row) {
  const std::string origin = origin_text(row.call, row.site);
  return row.note + (row.note.empty() || origin.empty() ? "" : "   ") + origin;
}

std::string amount_of(int64_t bytes, bool estimated) {
  const std::string amount = mebibytes(bytes);
  return estimated && !amount.starts_with('<') ? "~" + amount : amount;
}

void add_group(document::Table& table, const Group& group, size_t most_sites) {
  const Row& largest = *group.rows.front();
  const bool counted = count_means_something(largest.kind) && group.count > 1;
  const bool estimated =
      std::any_of(group.rows.begin(), group.rows.end(), [](const Row* row) { return row->estimated; });
  document::Line line{
      counted ? fmt::format("{} ({})", group.label, grouped(static_cast<int64_t>(group.count))) : group.label,
      amount_of(group.bytes, estimated)};
  const bool one_site = group.rows.size() == 1 || mebibytes(largest.bytes) == mebibytes(group.bytes);
  if (one_site && (group.rows.size() == 1 || most_sites != SIZE_MAX)) {
    line.detail = detail_of(largest);
  } else if (most_sites == 0 && !detail_of(largest).empty()) {
    line.detail = fmt::format("of which {}: {}", mebibytes(largest.bytes), detail_of(largest));
  } else if (most_sites != 0) {
    table.lines.push_back(line);
    for (size_t i = 0; i < std::min(most_sites, group.rows.size()); ++i) {
      const Row& row = *group.rows[i];
      if (most_sites != SIZE_MAX && row.bytes * kSitesShownFromShare < group.bytes) break;
      table.lines.push_back({"of which", amount_of(row.bytes, row.estimated), detail_of(row), 2});
    }
    return;
  }
  table.lines.push_back(line);
}

void add_rows(document::Table& table, const std::vector<Row>& rows, int64_t total, bool everything) {
  constexpr int64_t kSmallestShare = 1000;
  size_t shown = 0;
  Group rest;
  for (const Group& next : group(rows)) {
    const bool small = shown >= kMostGroups ||
                       std::abs(next.bytes) * kSmallestShare < std::min<int64_t>(total, int64_t{1} << 30);
    if (everything || !small) {
      const bool large = next.bytes * kSitesShownFromShare >= total;
      add_group(table, next, everything ? SIZE_MAX : large ? kMostSites : 0);
      ++shown;
    } else {
      rest.bytes += next.bytes;
      ++rest.count;
    }
  }
  if (rest.count != 0) table.lines.push_back({count_text(rest.count, "smaller item"), mebibytes(rest.bytes)});
}

std::string meter_text(const SpaceReport& space) {
  if (!space.meter) return space.from_backing ? "not checked against nvidia-smi" : "CUDA calls only";
  const std::string readings = count_text(space.readings, "reading");
  if (!space.from_backing) return fmt::format("from CUDA calls and {} of nvidia-smi", readings);
  if (space.meter->difference() != 0) {
    return fmt::format("nvidia-smi differed by at most {} in {}",
                       size_text(static_cast<double>(space.meter->difference())), readings);
  }
  if (space.meter->meter_bytes != space.total_bytes)
    return fmt::format("equal to nvidia-smi in {}", readings);
  return fmt::format("nvidia-smi: {}", mebibytes(static_cast<int64_t>(space.meter->meter_bytes)));
}

std::string title_of(const SpaceReport& space, const std::string& moment) {
  const std::string index = space.name.substr(space.name.find(':') + 1);
  const bool renumbered = space.cuda_ordinal && std::to_string(*space.cuda_ordinal) != index;
  return fmt::format("GPU {}{} at {}", index,
                     renumbered ? fmt::format(" (CUDA device {})", *space.cuda_ordinal) : "", moment);
}

}  // namespace

std::string label_of(const RowKey& row) {
  switch (row.kind) {
    case RowKind::Context:
      return "context";
    case RowKind::LocalMemory:
      return row.subject.empty() ? "local memory (thread stacks)"
                                 : fmt::format("local memory for kernel {}", row.subject);
    case RowKind::KernelCode:
      return owned("kernel code", row);
    case RowKind::DeviceHeap:
      return "heap for malloc and printf in kernels";
    case RowKind::LibraryState:
      return fmt::format("{} state", row.product.empty() ? row.owner : row.product);
    case RowKind::Buffer:
      return owned("buffers", row);
    case RowKind::Array:
      return owned("arrays", row);
    case RowKind::Slack:
      return "rounding to whole blocks";
    case RowKind::Pool:
      return "idle in cudaMallocAsync's pool";
    case RowKind::Stream:
      return "streams";
    case RowKind::Event:
      return "events";
    case RowKind::Graph:
      return "graphs";
    case RowKind::Graphics:
      return "OpenGL, EGL or Vulkan";
    case RowKind::Driver:
      return "other driver state";
    case RowKind::Managed:
      return "managed memory";
    case RowKind::Exported:
      return "held only by an export";
    case RowKind::Imported:
      return "imported from another process";
    case RowKind::Pinned:
      return "pinned memory";
    case RowKind::Unexplained:
      break;
  }
  return "unexplained";
}

document::Table space_table(const SpaceReport& space, const std::string& moment, bool everything) {
  const auto total = static_cast<int64_t>(space.total_bytes);
  document::Table table{{{title_of(space, moment), mebibytes(total), meter_text(space), 0}}};
  add_rows(table, space.rows, total, everything);
  if (space.beside.empty()) return table;
  int64_t beside = 0;
  for (const Row& row : space.beside) beside += row.bytes;
  table.lines.push_back(
      {"Beside the total", mebibytes(beside), "nvidia-smi does not charge this to the process", 0});
  add_rows(table, space.beside, beside, everything);
  return table;
}

}  // namespace vramwhy
