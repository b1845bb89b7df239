#include "engine/snapshot/manifest.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/core/random_id.h"
#include "engine/snapshot/checksum.h"

namespace tensorhold::snapshot {
namespace {

/// This one keeps the order of keys. It also copies values as it grows, which takes the stack that
/// their depth does; so it is only for writing.
using Line = nlohmann::ordered_json;
using Json = nlohmann::json;

constexpr const char* kFormat = "tensorhold-snapshot";
constexpr std::int64_t kFormatVersion = 1;

constexpr std::string_view kShardPrefix = "arrays-";
constexpr std::string_view kShardSuffix = ".safetensors";
constexpr std::size_t kShardDigits = 32;

std::string seal_of(std::string_view lines) {
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(lines)));
  return Json{{"xxh128", checksum.text()}}.dump() + '\n';
}

Line encode(const Shard& shard) {
  Line arrays = Line::array();
  for (const auto& [name, version, device, expiry, is_spilled] : shard.arrays) {
    arrays.push_back({{"name", name}, {"version", version}, {"device", device}});
    if (expiry) arrays.back()["expires_at"] = expiry->time_since_epoch().count();
    if (is_spilled) arrays.back()["spilled"] = true;
  }
  return {{"file", shard.file},
          {"size_bytes", shard.size_bytes},
          {"xxh128", shard.checksum},
          {"arrays", std::move(arrays)}};
}

std::int64_t number_in(const Json& object, const char* key) {
  const Json& value = object.at(key);
  if (!value.is_number_unsigned() || !std::in_range<std::int64_t>(value.get<std::uint64_t>()))
    reject("its {} is not a whole number", key);
  return value.get<std::int64_t>();
}

Version version_in(const Json& object, const Manifest& manifest) {
  const Version version = number_in(object, "version");
  if (version == 0 || version > manifest.version) reject("it has a version out of range");
  return version;
}

Shard decode_shard(const Json& line, const Manifest& manifest) {
  Shard shard{line.at("file").get<std::string>(),
              static_cast<std::size_t>(number_in(line, "size_bytes")),
              line.at("xxh128").get<std::string>()};
  if (!is_shard_name(shard.file)) reject("it lists {}, which is no shard", quote(shard.file));
  for (const Json& entry : line.at("arrays")) {
    SavedArray array{entry.at("name").get<std::string>(), version_in(entry, manifest),
                     entry.at("device").get<std::string>()};
    check_array_name(array.name);
    if (entry.contains("expires_at"))
      array.expiry = WallTime(WallTime::duration(number_in(entry, "expires_at")));
    array.is_spilled = entry.value("spilled", false);
    shard.arrays.push_back(std::move(array));
  }
  return shard;
}

void check_distinct(const Manifest& manifest) {
  std::set<std::string_view> files;
  std::set<std::string_view> names;
  for (const Shard& shard : manifest.shards) {
    if (!files.insert(shard.file).second) reject("it lists {} twice", shard.file);
    for (const SavedArray& array : shard.arrays) {
      if (!names.insert(array.name).second) reject("it lists {} twice", quote(array.name));
    }
  }
}

/// A line at a time, so that only one is ever a tree in memory.
Json take_line(std::string_view& text) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return Json::parse(line);
}

}  // namespace

std::string new_shard_name() {
  return fmt::format("{}{}{}", kShardPrefix, random_id(), kShardSuffix);
}

bool is_shard_name(std::string_view name) {
  return name.starts_with(kShardPrefix) &&
         name.find_first_not_of("0123456789abcdef", kShardPrefix.size()) ==
             kShardPrefix.size() + kShardDigits &&
         name.substr(kShardPrefix.size() + kShardDigits) == kShardSuffix;
}

std::string format_manifest(const Manifest& manifest) {
  std::string lines;
  const auto add = [&](const Line& line) {
    lines += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  };
  add({{"format", kFormat},
       {"format_version", kFormatVersion},
       {"version", manifest.version},
       {"requests_after", manifest.receipts.forgotten_until()}});
  for (const Shard& shard : manifest.shards) add(encode(shard));
  for (const auto& [id, version] : manifest.receipts.all()) {
    add({{"request_id", id}, {"version", version}});
  }
  return seal(std::move(lines));
}

std::string seal(std::string lines) {
  lines += seal_of(lines);
  return lines;
}

Manifest parse_manifest(std::string_view text) try {
  const std::size_t sealed = text.size() - std::min(text.size(), seal_of({}).size());
  if (text.substr(sealed) != seal_of(text.substr(0, sealed))) reject("its checksum is wrong");
  text = text.substr(0, sealed);

  const Json head = take_line(text);
  if (head.at("format") != kFormat) reject("it is not the manifest of a snapshot");
  if (const auto version = number_in(head, "format_version"); version != kFormatVersion) {
    fail(ErrorCode::kUnimplemented, "it has format version {}, and this release reads version {}",
         version, kFormatVersion);
  }
  Manifest manifest{static_cast<Version>(number_in(head, "version"))};
  manifest.receipts.forget_until(number_in(head, "requests_after"));
  while (!text.empty()) {
    if (const Json line = take_line(text); line.contains("request_id")) {
      manifest.receipts.add({line.at("request_id").get<std::string>(), version_in(line, manifest)});
    } else {
      manifest.shards.push_back(decode_shard(line, manifest));
    }
  }
  check_distinct(manifest);
  return manifest;
} catch (const Json::exception& error) {
  reject("it is malformed: {}", quote(error.what()));
}

}  // namespace tensorhold::snapshot
