#include "report/json.hpp"

#include <nlohmann/json.hpp>

namespace vramwhy {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const Site& site) {
  if (site.empty()) return nullptr;
  return {{"function", site.function}, {"file", site.file}, {"line", site.line}, {"binary", site.binary}};
}

Json json_of(const Row& row) {
  return {{"kind", name_of(row.kind)},
          {"owner", text_or_null(row.owner)},
          {"bytes", row.bytes},
          {"count", row.count},
          {"estimated", row.estimated},
          {"site", json_of(row.site)},
          {"call", text_or_null(row.call)},
          {"subject", text_or_null(row.subject)},
          {"note", text_or_null(row.note)}};
}

Json json_of(const FailureReport& failure) {
  return {{"call", failure.call},          {"status", failure.status},
          {"bytes", failure.bytes},        {"count", failure.count},
          {"release", failure.of_release}, {"out_of_memory", failure.out_of_memory},
          {"site", json_of(failure.site)}};
}

Json json_of(const HeldObjects& objects) {
  return {{"kind", objects.kind},   {"call", objects.call},   {"owner", text_or_null(objects.owner)},
          {"count", objects.count}, {"bytes", objects.bytes}, {"site", json_of(objects.site)}};
}

Json json_of(const BlindSpot& spot) { return {{"pid", spot.pid}, {"what", spot.what}, {"why", spot.why}}; }

Json json_of(const SpaceReport& space);
Json json_of(const ProcessReport& process);

template <class Item>
Json json_of(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(json_of(item));
  return array;
}

Json json_of(const SpaceReport& space) {
  Json meter;
  if (space.meter) {
    meter = {{"bytes", space.meter->meter_bytes},
             {"ledger_bytes", space.meter->ledger_bytes},
             {"time_ns", space.meter->time_ns},
             {"readings", space.readings}};
  }
  return {{"name", space.name},
          {"model", text_or_null(space.model)},
          {"time_ns", space.time_ns},
          {"total_bytes", space.total_bytes},
          {"peak_bytes", space.peak_bytes},
          {"unexplained_bytes", space.unexplained_bytes},
          {"meter", meter},
          {"rows", json_of(space.rows)},
          {"beside", json_of(space.beside)}};
}

Json json_of(const ProcessReport& process) {
  Json exit;
  if (process.exit)
    exit = process.exit->signal != 0 ? Json{{"signal", process.exit->signal}}
                                     : Json{{"code", process.exit->code}};
  return {{"pid", process.pid},
          {"parent_pid", process.parent_pid},
          {"command", process.command},
          {"exit", exit},
          {"survived", process.end == EndReason::Survived},
          {"duration_ns", process.duration_ns},
          {"trace", process.trace},
          {"driver", text_or_null(process.driver_version)},
          {"spaces", json_of(process.spaces)},
          {"failures", json_of(process.failures)},
          {"objects", json_of(process.objects)}};
}

}  // namespace

std::string as_json(const Report& report) {
  const Json json{{"schema", kSchema},
                  {"at", report.moment},
                  {"processes", json_of(report.processes)},
                  {"findings", Json::array()},
                  {"blind_spots", json_of(report.blind_spots)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';  // paths need not be UTF-8
}

}  // namespace vramwhy
