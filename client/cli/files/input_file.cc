#include "client/cli/files/input_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold::cli {

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), stream_(path_, std::ios::binary) {
  if (!stream_) reject("{}", std::generic_category().message(errno));
  if (std::filesystem::is_regular_file(path_)) size_ = std::filesystem::file_size(path_);
  constexpr std::size_t kStartBytes = 64;
  start_ = read_text(0, kStartBytes);
}

std::size_t InputFile::read_some(std::size_t offset, std::span<std::byte> buffer) {
  std::size_t done = 0;
  if (offset < start_.size()) {
    done = start_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), offset);
    offset += done;
  }
  if (done == buffer.size()) return done;

  stream_.clear();
  if (offset != position_) {
    if (is_regular()) {
      stream_.seekg(static_cast<std::streamoff>(offset));
    } else if (offset > position_) {
      stream_.ignore(static_cast<std::streamsize>(offset - position_));
    } else {
      reject("it is a pipe, which cannot be read again");
    }
  }
  stream_.read(reinterpret_cast<char*>(buffer.data() + done), std::ssize(buffer.subspan(done)));
  if (stream_.bad()) reject("{}", std::generic_category().message(errno));
  position_ = offset + stream_.gcount();
  return done + stream_.gcount();
}

std::string InputFile::read_text(std::size_t offset, std::size_t most) {
  std::string text(std::min(most, size_.value_or(most)), '\0');
  text.resize(read_some(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

void InputFile::expect_size(std::size_t size) {
  expected_size_ = size;
  if (size_) check_size(*size_);
}

void InputFile::read(std::size_t offset, std::span<std::byte> buffer) {
  const std::size_t end = offset + read_some(offset, buffer);
  if (end < offset + buffer.size()) check_size(end);
  if (end == expected_size_) check_size(end + read_text(end, 1).size());
}

void InputFile::check_size(std::size_t size) const {
  if (size < expected_size_)
    reject("it is cut short: it has {} of its {} bytes", size, expected_size_);
  if (size > expected_size_)
    reject("more follows the {} bytes that its header accounts for", expected_size_);
}

ByteReader reader_at(std::shared_ptr<InputFile> file, std::size_t offset) {
  return [file = std::move(file), offset](std::span<std::byte> buffer) mutable {
    file->read(std::exchange(offset, offset + buffer.size()), buffer);
  };
}

}  // namespace tensorhold::cli
