// safetensors files, alone or as the shards of an index.
#include <algorithm>
#include <list>
#include <numeric>
#include <set>
#include <utility>

#include "client/cli/files/formats.h"
#include "client/cli/files/output_file.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/core/safetensors_header.h"

namespace tensorhold::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDefaultShardBytes = 5'000'000'000;

ArrayFile open_shard(const fs::path& index, const std::string& name) try {
  const fs::path relative(name);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) {
    reject("it lies outside the folder of the index");
  }
  ArrayFile shard = open_safetensors(std::make_shared<InputFile>(index.parent_path() / relative));
  for (FileArray& array : shard.arrays) {
    array.open = [open = std::move(array.open), name] {
      return [read = open(), name](std::span<std::byte> buffer) {
        try {
          read(buffer);
        } catch (const Error& error) {
          throw error.within("shard " + quote(name));
        }
      };
    };
  }
  return shard;
} catch (const Error& error) {
  throw error.within("shard " + quote(name));
}

/// Where the file allows, the widest dtypes go first, so that every array is aligned for those who
/// map it.
void write_safetensors(OutputFile& file, const Metadata& metadata,
                       std::span<const ArraySpec> arrays, const ByteReader& read) {
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  if (file.is_regular()) {
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t i) { return size_of(arrays[i].type.dtype()); });
  }
  SafetensorsHeader header{{}, metadata};
  std::vector<std::size_t> offsets(arrays.size());
  std::size_t end = 0;
  for (const std::size_t i : order) {
    header.arrays.push_back(arrays[i]);
    offsets[i] = std::exchange(end, end + arrays[i].type.size_bytes());
  }
  const std::string start = format_safetensors_header(header);
  file.write(start);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (file.is_regular()) file.seek(start.size() + offsets[i]);
    file.write(read, arrays[i].type.size_bytes());
  }
  file.close();
}

std::vector<std::span<const ArraySpec>> cut_into_shards(std::span<const ArraySpec> arrays,
                                                        std::size_t most) {
  std::vector<std::span<const ArraySpec>> shards;
  while (!arrays.empty()) {
    std::size_t count = 1;
    for (std::size_t size = arrays[0].type.size_bytes(); count < arrays.size(); ++count) {
      size += arrays[count].type.size_bytes();
      if (size > most) break;
    }
    shards.push_back(std::exchange(arrays, arrays.subspan(count)).first(count));
  }
  return shards;
}

}  // namespace

ArrayFile open_safetensors(const std::shared_ptr<InputFile>& file) {
  const std::string length = file->read_text(0, kLengthBytes);
  const std::size_t size = parse_safetensors_length(length);
  const std::string json = file->read_text(kLengthBytes, size);
  if (length.size() < kLengthBytes || json.size() < size)
    reject("it is cut short inside its header");

  SafetensorsHeader header = parse_safetensors_header(json);
  ArrayFile opened{.metadata = std::move(header.metadata)};
  std::size_t end = kLengthBytes + size;
  for (ArraySpec& spec : header.arrays) {
    const std::size_t offset = std::exchange(end, end + spec.type.size_bytes());
    opened.arrays.push_back({std::move(spec), [file, offset] { return reader_at(file, offset); }});
  }
  file->expect_size(end);
  return opened;
}

ArrayFile open_safetensors_index(InputFile& file) {
  const WeightMap files = parse_safetensors_index(file.read_text(0, kMaxJsonBytes));
  std::set<std::string> shards;
  for (const auto& [array, shard] : files) shards.insert(shard);

  ArrayFile model;
  WeightMap missing = files;
  for (const std::string& name : shards) {
    ArrayFile shard = open_shard(file.path(), name);
    model.metadata.merge(shard.metadata);
    for (FileArray& array : shard.arrays) {
      // The index decides between copies of an array. One that it leaves out is kept.
      if (const auto listed = files.find(array.spec.name);
          listed != files.end() && listed->second != name)
        continue;
      missing.erase(array.spec.name);
      model.arrays.push_back(std::move(array));
    }
  }
  if (!missing.empty()) {
    reject("it puts {} in shard {}, which has no such array", quote(missing.begin()->first),
           quote(missing.begin()->second));
  }
  return model;
}

void save_safetensors(const SaveOptions& options, std::span<const ArraySpec> arrays,
                      const ByteReader& read) {
  OutputFile file(options.path);
  write_safetensors(file, options.metadata, arrays, read);
  file.commit();
}

void save_safetensors_index(const SaveOptions& options, std::span<const ArraySpec> arrays,
                            const ByteReader& read) {
  const std::string stem = options.path.substr(0, options.path.size() - kIndexSuffix.size());
  const auto shards = cut_into_shards(arrays, options.shard_bytes.value_or(kDefaultShardBytes));
  std::list<OutputFile> files;
  WeightMap map;
  std::size_t total = 0;
  for (const std::span<const ArraySpec> shard : shards) {
    const fs::path path =
        fmt::format("{}-{:05}-of-{:05}.safetensors", stem, files.size() + 1, shards.size());
    write_safetensors(files.emplace_back(path), options.metadata, shard, read);
    for (const ArraySpec& array : shard) {
      map.emplace(array.name, path.filename());
      total += array.type.size_bytes();
    }
  }
  files.emplace_back(options.path).write(format_safetensors_index(map, total));
  files.back().close();
  for (OutputFile& file : files) file.commit();
}

}  // namespace tensorhold::cli
