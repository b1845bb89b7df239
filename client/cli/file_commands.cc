#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/npy.h"
#include "client/cli/output_file.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

/// A .npy file, read as little-endian data. Its errors name it.
class NpyReader {
 public:
  explicit NpyReader(std::string path) : path_(std::move(path)), header_(open()) {}

  const NpyHeader& header() const { return header_; }

  /// `buffer` holds a whole number of elements.
  void read(std::span<std::byte> buffer) {
    file_.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
    bytes_read_ += static_cast<std::size_t>(file_.gcount());
    if (!file_) {
      refuse(fmt::format("it is cut short: {} takes {} bytes, and it has {}",
                         to_string(header_.type), header_.type.size_bytes(), bytes_read_));
    }
    if (bytes_read_ == header_.type.size_bytes() &&
        file_.peek() != std::ifstream::traits_type::eof()) {
      refuse("more follows its first array");
    }
    const std::size_t width = size_of(header_.type.dtype());
    for (std::size_t at = 0; header_.is_big_endian && at < buffer.size(); at += width) {
      std::ranges::reverse(buffer.subspan(at, width));
    }
  }

 private:
  NpyHeader open() {
    if (std::filesystem::is_directory(path_)) refuse("it is a folder");
    file_.open(path_, std::ios::binary);
    if (!file_) refuse(std::generic_category().message(errno));
    try {
      return read_npy_header(file_);
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    reject("cannot read {}: {}", quote(path_), cause);
  }

  std::string path_;
  std::ifstream file_;
  NpyHeader header_;
  std::size_t bytes_read_ = 0;
};

}  // namespace

void put_file(const Client& client, const std::string& name, const std::string& path,
              const std::string& device) {
  NpyReader reader(path);
  const ArraySpec spec{name, reader.header().type, reader.header().is_column_major};
  client.upload(std::span(&spec, 1), [&](std::span<std::byte> buffer) { reader.read(buffer); },
                {.device = device});
}

void get_file(const Client& client, const std::string& name, const std::string& path) {
  check_array_name(name);
  OutputFile file(path);
  client.download(
      {name},
      [&](const ArrayInfo& info) {
        const std::string header = format_npy_header(info.type);
        file.write(std::as_bytes(std::span(header)));
      },
      [&](std::span<const std::byte> piece) { file.write(piece); });
  file.commit();
}

}  // namespace tensorhold::cli
