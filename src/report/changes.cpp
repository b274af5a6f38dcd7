#include "report/changes.hpp"

#include <algorithm>

namespace vramwhy {
namespace {

// Without what a rebuild or an upgrade changes: lines, offsets, folders, versions and the program's name.
RowKey lasting_part(RowKey key) {
  const bool is_own = key.owner == key.site.binary;
  key.owner = is_own ? "" : key.owner.substr(0, key.owner.find(".so"));
  if (key.site.function.find("+0x") != std::string::npos) key.site.function.clear();
  key.site = {key.site.function, std::string(file_name(key.site.file))};
  return key;
}

using Rows = std::vector<const Row*>;

std::vector<RowChange> pair_up(Rows before, Rows after) {
  std::vector<RowChange> changes;
  const auto by_line = [](const Row* a, const Row* b) { return a->site.line < b->site.line; };
  std::sort(before.begin(), before.end(), by_line);
  std::sort(after.begin(), after.end(), by_line);
  if (before.size() == after.size()) {
    for (size_t i = 0; i < after.size(); ++i)
      changes.push_back({*after[i], before[i]->bytes, after[i]->bytes});
    return changes;
  }
  // Sites came or went. Those that kept their line, or else their size, are the same.
  for (const Row* now : after) changes.push_back({*now, 0, now->bytes});
  for (const bool by_size : {false, true}) {
    for (RowChange& change : changes) {
      const auto same = std::find_if(before.begin(), before.end(), [&](const Row* old) {
        return by_size ? old->bytes == change.after : old->site.line == change.key.site.line;
      });
      if (change.before != 0 || same == before.end()) continue;
      change.before = (*same)->bytes;
      before.erase(same);
    }
  }
  for (const Row* gone : before) changes.push_back({*gone, gone->bytes, 0});
  return changes;
}

}  // namespace

std::vector<RowChange> changes_between(const Breakdown& before, const Breakdown& after) {
  std::map<RowKey, std::pair<Rows, Rows>> groups;
  for (const Row& row : before.rows) groups[lasting_part(row)].first.push_back(&row);
  for (const Row& row : after.rows) groups[lasting_part(row)].second.push_back(&row);
  std::vector<RowChange> changes;
  for (const auto& [key, sides] : groups) {
    for (RowChange& change : pair_up(sides.first, sides.second)) {
      if (change.bytes() != 0) changes.push_back(std::move(change));
    }
  }
  std::stable_sort(changes.begin(), changes.end(), [](const RowChange& a, const RowChange& b) {
    return std::abs(a.bytes()) > std::abs(b.bytes());
  });
  return changes;
}

}  // namespace vramwhy
