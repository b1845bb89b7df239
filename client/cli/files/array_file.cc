#include "client/cli/files/array_file.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "client/cli/files/formats.h"
#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

using namespace std::string_view_literals;

/// What people mistake for a file of arrays, by how it starts.
constexpr auto kOtherFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"version https://git-lfs"sv, "a Git LFS pointer, and not the file itself; run `git lfs pull`"},
    {"\x80\x02"sv, kPickleAdvice},
    {"\x80\x03"sv, kPickleAdvice},
    {"\x80\x04"sv, kPickleAdvice},
    {"\x80\x05"sv, kPickleAdvice},
    {"\x89HDF"sv, "an HDF5 file; save it as safetensors or .npz"},
    {"GGUF"sv, "a GGUF file; use the model's safetensors instead"},
    {"\x1F\x8B"sv, "compressed with gzip; unpack it first"},
    {"<"sv, "a web page or other markup, perhaps from a download that failed"},
});

std::string model_in(const std::filesystem::path& folder) {
  const std::filesystem::path whole = folder / "model.safetensors";
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (exists(whole) && exists(index)) {
    reject("it has both model.safetensors and model.safetensors.index.json; name the one to read");
  }
  if (exists(whole) || exists(index)) return exists(whole) ? whole : index;
  reject("it is a folder with no model.safetensors or model.safetensors.index.json");
}

bool opens_object(std::string_view json) {
  const std::size_t first = json.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && json[first] == '{';
}

ArrayFile open_by_content(const std::string& path) {
  if (std::filesystem::is_directory(path)) return open_by_content(model_in(path));
  const auto file = std::make_shared<InputFile>(path);
  const std::string_view start = file->start();
  if (start.empty()) reject("it is empty");
  if (start.starts_with("\x93NUMPY")) return open_npy(file);
  // A safetensors file starts with a length, whose low bytes can look like anything.
  if (start.size() > 8 && start.substr(4, 4) == "\0\0\0\0"sv && opens_object(start.substr(8)))
    return open_safetensors(file);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return open_npz(*file);
  if (opens_object(start)) return open_safetensors_index(*file);
  for (const auto& [signature, description] : kOtherFiles) {
    if (start.starts_with(signature)) reject("it is {}", description);
  }
  if (start.size() <= 8 && path.ends_with(".safetensors"))
    reject("it is cut short inside its header");
  reject("it is not a .npy, .npz or safetensors file");
}

/// Reads arrays in pieces of whole elements, and hands their bytes out cut anywhere.
class DataCursor {
 public:
  explicit DataCursor(const ArrayFile& file) : file_(&file) {}

  void operator()(std::size_t offset, std::span<std::byte> buffer) {
    if (offset == 0) *this = DataCursor(*file_);
    while (!buffer.empty()) {
      if (taken_ == piece_.size()) read_piece();
      const std::size_t size = std::min(buffer.size(), piece_.size() - taken_);
      std::ranges::copy(std::span(piece_).subspan(taken_, size), buffer.begin());
      buffer = buffer.subspan(size);
      taken_ += size;
    }
  }

 private:
  void read_piece() try {
    while (left_ == 0) left_ = file_->arrays.at(begun_++).spec.type.size_bytes();
    const FileArray& array = file_->arrays[begun_ - 1];
    if (left_ == array.spec.type.size_bytes()) read_ = array.open();
    piece_.resize(std::min(left_, kMiB));
    read_(piece_);
    left_ -= piece_.size();
    taken_ = 0;
    const std::size_t width = size_of(array.spec.type.dtype());
    for (std::size_t at = 0; array.is_big_endian && at < piece_.size(); at += width) {
      std::ranges::reverse(std::span(piece_).subspan(at, width));
    }
  } catch (const Error& error) {
    throw error.within("cannot read " + quote(file_->path));
  }

  const ArrayFile* file_;
  std::size_t begun_ = 0;
  ByteReader read_;
  /// Of the array that was begun last.
  std::size_t left_ = 0;
  std::vector<std::byte> piece_;
  std::size_t taken_ = 0;
};

}  // namespace

ArrayFile open_array_file(const std::string& path) try {
  ArrayFile file = open_by_content(path);
  if (file.arrays.empty()) reject("it holds no arrays");
  for (const FileArray& array : file.arrays) {
    if (file.is_group) check_array_name(array.spec.name);
  }
  file.path = path;
  return file;
} catch (const Error& error) {
  throw error.within("cannot read " + quote(path));
}

ByteSource data_of(const ArrayFile& file) { return DataCursor(file); }

Saver saver_for(const SaveOptions& options, bool is_group) {
  const std::string& path = options.path;
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (!is_directory(folder)) {
    fail(ErrorCode::kFailedPrecondition, "cannot write {}: its folder does not exist", quote(path));
  }
  if (options.compresses && !path.ends_with(".npz")) reject("--compress is only for .npz files");
  if (options.shard_bytes && !path.ends_with(kIndexSuffix)) {
    reject("--shard-size is only for {} files", kIndexSuffix);
  }
  if (!options.metadata.empty() && !path.ends_with(".safetensors") &&
      !path.ends_with(kIndexSuffix)) {
    reject("--metadata is only for safetensors files");
  }
  if (path.ends_with(".npz")) return save_npz;
  if (path.ends_with(".safetensors")) return save_safetensors;
  if (path.ends_with(kIndexSuffix)) return save_safetensors_index;
  if (!is_group) return save_npy;
  reject("{} must end in .safetensors, {} or .npz, to hold several arrays", quote(path),
         kIndexSuffix);
}

}  // namespace tensorhold::cli
