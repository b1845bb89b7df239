#include "engine/core/safetensors_header.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

using Json = nlohmann::json;

std::string tag_of(Dtype dtype) {
  if (dtype == Dtype::kBool) return "BOOL";
  if (dtype == Dtype::kBFloat16) return "BF16";
  const char whole = kind_of(dtype) == DtypeKind::kSigned ? 'I' : 'U';
  return fmt::format("{}{}", is_float(dtype) ? 'F' : whole, 8 * size_of(dtype));
}

Json parse_object(std::string_view text, std::string_view what) {
  try {
    Json json = Json::parse(text);
    if (!json.is_object()) reject("its {} is not a JSON object", what);
    return json;
  } catch (const Json::parse_error& error) {
    reject("its {} is {} at byte {}", what,
           error.byte > text.size() ? "cut short" : "not valid JSON", error.byte);
  } catch (const Json::out_of_range&) {
    reject("its {} has a number that is too large", what);
  }
}

Shape sizes_in(const Json& entry, const char* key) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_size)) {
    reject("its {} is not a list of sizes", key);
  }
  return list->get<Shape>();
}

std::map<std::string, std::string> texts_in(const Json& object, std::string_view what) {
  const auto is_text = [](const Json& value) { return value.is_string(); };
  if (!object.is_object() || !std::ranges::all_of(object, is_text)) {
    reject("its {} does not map text to text", what);
  }
  return object.get<std::map<std::string, std::string>>();
}

struct PlacedArray {
  std::pair<std::size_t, std::size_t> range;
  ArraySpec spec;
};

PlacedArray parse_entry(const std::string& name, const Json& entry) try {
  const auto tag = entry.find("dtype");
  if (tag == entry.end() || !tag->is_string()) reject("it has no dtype");
  const auto* dtype = std::ranges::find(kAllDtypes, tag->get<std::string>(), tag_of);
  if (dtype == kAllDtypes.end()) {
    reject("its dtype {} is not one of bool, the integers and the floats of 16 bits or more",
           quote(tag->get<std::string>()));
  }
  ArrayType type(*dtype, sizes_in(entry, "shape"));
  const Shape offsets = sizes_in(entry, "data_offsets");
  if (offsets.size() != 2 || std::cmp_not_equal(offsets[1] - offsets[0], type.size_bytes())) {
    reject("its data_offsets do not span the {} bytes of {}", type.size_bytes(), to_string(type));
  }
  return {{offsets[0], offsets[1]}, {name, std::move(type)}};
} catch (const Error& error) {
  throw error.within("array " + quote(name));
}

}  // namespace

std::size_t parse_safetensors_length(std::string_view start) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < std::min(start.size(), kLengthBytes); ++i)
    size |= std::size_t{static_cast<unsigned char>(start[i])} << (8 * i);
  if (size > kMaxJsonBytes)
    reject("it is not a safetensors file, or its header is over the limit of 100 MB");
  return size;
}

SafetensorsHeader parse_safetensors_header(std::string_view json) {
  SafetensorsHeader header;
  std::vector<PlacedArray> placed;
  const Json entries = parse_object(json, "header");
  for (const auto& [name, entry] : entries.items()) {
    if (name != kMetadataKey) {
      placed.push_back(parse_entry(name, entry));
    } else if (!entry.is_null()) {
      header.metadata = texts_in(entry, "metadata");
    }
  }
  std::ranges::stable_sort(placed, {}, &PlacedArray::range);
  std::size_t end = 0;
  for (auto& [range, spec] : placed) {
    if (range.first != end) {
      reject("the data of {} {}", quote(spec.name),
             range.first < end ? "overlaps that of another array" : "follows a gap");
    }
    end = range.second;
    header.arrays.push_back(std::move(spec));
  }
  return header;
}

std::string format_safetensors_header(const SafetensorsHeader& header) {
  Json entries = Json::object();
  if (!header.metadata.empty()) entries[kMetadataKey] = header.metadata;
  std::size_t end = 0;
  for (const ArraySpec& array : header.arrays) {
    if (array.name == kMetadataKey)
      reject("safetensors cannot hold an array called {}", kMetadataKey);
    const std::size_t begin = std::exchange(end, end + array.type.size_bytes());
    entries[array.name] = {{"dtype", tag_of(array.type.dtype())},
                           {"shape", array.type.shape()},
                           {"data_offsets", {begin, end}}};
  }
  std::string json = entries.dump(-1, ' ', false, Json::error_handler_t::replace);
  json.append(-json.size() % kLengthBytes, ' ');
  if (json.size() > kMaxJsonBytes) reject("there are too many arrays for one safetensors file");
  std::string length;
  for (std::size_t i = 0; i < kLengthBytes; ++i)
    length += static_cast<char>(json.size() >> (8 * i));
  return length + json;
}

WeightMap parse_safetensors_index(std::string_view json) {
  const Json index = parse_object(json, "text");
  const auto map = index.find("weight_map");
  if (map == index.end())
    reject("it is JSON with no weight_map, and so not the index of a model's shards");
  return texts_in(*map, "weight_map");
}

std::string format_safetensors_index(const WeightMap& files, std::size_t total_bytes) {
  const Json index = {{"metadata", {{"total_size", total_bytes}}}, {"weight_map", files}};
  return index.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tensorhold
