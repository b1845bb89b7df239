// NumPy's zip archives of .npy files.
#include <zip.h>

#include <algorithm>
#include <exception>
#include <list>
#include <utility>

#include "client/cli/files/formats.h"
#include "client/cli/files/npy_header.h"
#include "client/cli/files/output_file.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

constexpr std::string_view kEntrySuffix = ".npy";

using Archive = std::shared_ptr<zip_t>;

std::string describe_zip_error(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

class EntryReader {
 public:
  EntryReader(Archive archive, zip_uint64_t index) : archive_(std::move(archive)) {
    zip_file_t* entry = zip_fopen_index(archive_.get(), index, 0);
    if (entry == nullptr) reject("{}", zip_strerror(archive_.get()));
    entry_.reset(entry, zip_fclose);
  }

  std::size_t read_some(std::span<std::byte> buffer) const {
    const zip_int64_t size = zip_fread(entry_.get(), buffer.data(), buffer.size());
    if (size < 0) reject("it is damaged: {}", zip_file_strerror(entry_.get()));
    return static_cast<std::size_t>(size);
  }

  NpyHeader read_header() const {
    return read_npy_header([this](std::span<std::byte> buffer) { return read_some(buffer); });
  }

 private:
  Archive archive_;
  std::shared_ptr<zip_file_t> entry_;
};

Error in_entry(const Error& error, std::string_view name) {
  return error.within("entry " + quote(name));
}

ByteReader data_reader(const Archive& archive, zip_uint64_t index, const std::string& name) {
  const EntryReader entry(archive, index);
  return [entry, name,
          left = entry.read_header().type.size_bytes()](std::span<std::byte> buffer) mutable {
    try {
      if (entry.read_some(buffer) < buffer.size()) reject("it is cut short");
      left -= buffer.size();
      // The checksum is compared only by a read that finds the end.
      std::byte more{};
      if (left == 0 && entry.read_some({&more, 1}) > 0) reject("more follows its array");
    } catch (const Error& error) {
      throw in_entry(error, name);
    }
  };
}

FileArray open_entry(const Archive& archive, const zip_stat_t& stat) try {
  const NpyHeader header = EntryReader(archive, stat.index).read_header();
  if (const std::size_t size = header.size_bytes + header.type.size_bytes(); stat.size != size) {
    reject("it has {} bytes, and its header accounts for {}", stat.size, size);
  }
  std::string_view name = stat.name;
  if (name.ends_with(kEntrySuffix)) name.remove_suffix(kEntrySuffix.size());
  return {{std::string(name), header.type, header.column_major},
          [archive, index = stat.index, entry = std::string(stat.name)] {
            return data_reader(archive, index, entry);
          },
          header.is_big_endian};
} catch (const Error& error) {
  throw in_entry(error, stat.name);
}

/// A .npy file that libzip reads as it writes the archive, one entry after another.
class EntrySource {
 public:
  EntrySource(const ArrayType& type, const ByteReader& read, std::exception_ptr& failure)
      : header_(format_npy_header(type)),
        size_(header_.size() + type.size_bytes()),
        read_(read),
        failure_(failure) {}

  static zip_int64_t serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& source = *static_cast<EntrySource*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_OPEN: return source.offset_ == 0 ? 0 : -1;
      case ZIP_SOURCE_READ: return source.fill({static_cast<std::byte*>(data), size});
      case ZIP_SOURCE_STAT: {
        auto* stat = static_cast<zip_stat_t*>(data);
        zip_stat_init(stat);
        stat->size = source.size_;
        stat->valid = ZIP_STAT_SIZE;
        return sizeof *stat;
      }
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{ZIP_ER_READ, 0, nullptr};
        return zip_error_to_data(&error, data, size);
      }
      default: return 0;
    }
  }

 private:
  zip_int64_t fill(std::span<std::byte> buffer) noexcept try {
    std::size_t size = std::min(buffer.size(), size_ - offset_);
    if (offset_ < header_.size()) {
      size = header_.copy(reinterpret_cast<char*>(buffer.data()), size, offset_);
    } else {
      read_(buffer.first(size));
    }
    offset_ += size;
    return static_cast<zip_int64_t>(size);
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    return -1;
  }

  std::string header_;
  std::size_t size_;
  std::size_t offset_ = 0;
  const ByteReader& read_;
  std::exception_ptr& failure_;
};

}  // namespace

ArrayFile open_npz(const InputFile& file) {
  if (!file.is_regular()) reject("it is a zip archive, which cannot be read from a pipe");
  int code = 0;
  zip_t* opened = zip_open(file.path().c_str(), ZIP_RDONLY, &code);
  if (opened == nullptr) {
    reject("it is a zip archive that is cut short or damaged ({})", describe_zip_error(code));
  }
  const Archive archive(opened, zip_discard);
  if (zip_name_locate(opened, "data.pkl", ZIP_FL_NODIR) >= 0) reject("it is {}", kPickleAdvice);

  ArrayFile arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(opened, 0); ++index) {
    zip_stat_t stat;
    if (zip_stat_index(opened, index, 0, &stat) != 0) reject("{}", zip_strerror(opened));
    const std::string_view name = stat.name;
    if (!name.ends_with('/') && !name.starts_with("__MACOSX/"))
      arrays.arrays.push_back(open_entry(archive, stat));
  }
  return arrays;
}

void save_npz(const SaveOptions& options, std::span<const ArraySpec> arrays,
              const ByteReader& read) {
  OutputFile file(options.path);
  if (!file.is_regular()) file.fail_with("a zip archive needs a regular file");
  std::exception_ptr failure;
  std::list<EntrySource> sources;
  int code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(file.draft().c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code), zip_discard);
  if (!archive) file.fail_with(describe_zip_error(code));
  const auto check = [&](bool is_done) {
    if (failure) std::rethrow_exception(failure);
    if (!is_done) file.fail_with(zip_strerror(archive.get()));
  };

  for (const ArraySpec& array : arrays) {
    zip_source_t* source = zip_source_function(archive.get(), EntrySource::serve,
                                               &sources.emplace_back(array.type, read, failure));
    check(source != nullptr);
    const std::string name = array.name + std::string(kEntrySuffix);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    constexpr unsigned kLevel = 6;  // NumPy's. libzip's own takes several times as long.
    check(index >= 0 && zip_set_file_compression(archive.get(), index,
                                                 options.compresses ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                                 options.compresses ? kLevel : 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // Closing has freed it.
  file.commit();
}

}  // namespace tensorhold::cli
