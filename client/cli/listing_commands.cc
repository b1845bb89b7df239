#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/table.h"
#include "engine/core/byte_size.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

void print_table(const std::vector<Row>& rows) { fmt::print("{}", format_table(rows)); }

std::string lifetime_of(const ArrayInfo& info) {
  if (!info.ttl_seconds) return info.scratch ? "scratch" : "-";
  return fmt::format("{:.0f} s{}", std::ceil(*info.ttl_seconds), info.scratch ? ", scratch" : "");
}

}  // namespace

void print_arrays(const std::vector<ArrayInfo>& arrays) {
  std::vector<Row> rows = {{"NAME", "DTYPE", "SHAPE", "SIZE", "DEVICE", "VERSION", "LIFETIME"}};
  for (const ArrayInfo& info : arrays) {
    rows.push_back({plain_text(info.name), std::string(to_string(info.type.dtype())),
                    to_string(info.type.shape()), format_bytes(info.type.size_bytes()), info.device,
                    std::to_string(info.version), lifetime_of(info)});
  }
  print_table(rows);
}

void print_group(const GroupInfo& group) {
  print_table({{"NAME", "ARRAYS", "SIZE", "VERSION"},
               {plain_text(group.name), std::to_string(group.array_count),
                format_bytes(group.size_bytes), std::to_string(group.version)}});
}

void print_arrays_as_json(const std::vector<ArrayInfo>& arrays) {
  const char* separator = "";
  fmt::print("[");
  for (const ArrayInfo& info : arrays) {
    using Json = nlohmann::ordered_json;
    const Json entry = {{"name", info.name},
                        {"dtype", to_string(info.type.dtype())},
                        {"shape", info.type.shape()},
                        {"size_bytes", info.type.size_bytes()},
                        {"device", info.device},
                        {"version", info.version},
                        {"ttl_seconds", info.ttl_seconds ? Json(*info.ttl_seconds) : Json()},
                        {"scratch", info.scratch}};
    fmt::print("{}\n  {}", std::exchange(separator, ","), entry.dump(-1, ' ', true));
  }
  fmt::print("\n]\n");
}

void print_server(const ServerInfo& info) {
  fmt::print("tensorhold {}, holding {} array{}\n\n", info.version, info.array_count,
             info.array_count == 1 ? "" : "s");
  if (info.read_only || !info.prefix.empty()) {
    fmt::print("the token may {} {}\n\n", info.read_only ? "read" : "read and write",
               info.prefix.empty() ? "any name" : quote(info.prefix));
  }
  std::vector<Row> devices = {{"DEVICE", "USED", "LIMIT", "HARDWARE"}};
  for (const auto& [name, description, used, limit] : info.devices) {
    devices.push_back({name, format_bytes(used), format_bytes(limit), description});
  }
  print_table(devices);

  if (info.links.empty()) return;
  std::vector<Row> links = {{"DEVICE", "PEER", "LINK"}};
  for (const auto& [device, peer, state] : info.links) {
    links.push_back({device, peer, std::string(to_string(state))});
  }
  fmt::print("\n");
  print_table(links);
}

void print_snapshot(const SnapshotInfo& info) {
  fmt::print("saved version {}: {} array{}, of {}; wrote {}, of {}\n", info.version,
             info.array_count, info.array_count == 1 ? "" : "s", format_bytes(info.size_bytes),
             info.written_array_count, format_bytes(info.written_bytes));
}

void print_ops(const std::vector<OpInfo>& ops) {
  std::vector<Row> rows = {{"OP", "SUMMARY"}};
  for (const OpInfo& op : ops) rows.push_back({op.name, op.summary});
  print_table(rows);
}

}  // namespace tensorhold::cli
