#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/core/immovable.h"
#include "tensorhold/client.h"

namespace tensorhold::cli {

/// A file to read, or a pipe, in which reads cannot go back past its start.
class InputFile : Immovable {
 public:
  explicit InputFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  bool is_regular() const { return size_.has_value(); }

  /// Its first few bytes.
  std::string_view start() const { return start_; }

  /// Gives fewer bytes than asked only at the end of the file.
  std::size_t read_some(std::size_t offset, std::span<std::byte> buffer);
  std::string read_text(std::size_t offset, std::size_t most);

  /// Refuses a file of any other size: at once, or if it is a pipe, when `read` finds that out.
  void expect_size(std::size_t size);

  /// For bytes within the expected size.
  void read(std::size_t offset, std::span<std::byte> buffer);

 private:
  void check_size(std::size_t size) const;

  std::filesystem::path path_;
  std::ifstream stream_;
  std::size_t position_ = 0;
  std::string start_;
  std::optional<std::size_t> size_;
  std::size_t expected_size_ = 0;
};

/// Reads a file's bytes from `offset` on.
ByteReader reader_at(std::shared_ptr<InputFile> file, std::size_t offset);

}  // namespace tensorhold::cli
