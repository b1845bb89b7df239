#include "client/cli/files/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <string>
#include <system_error>

#include "client/cli/files/drafts.h"
#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {

namespace fs = std::filesystem;

namespace {

bool is_standard_output(const fs::path& path) {
  struct stat named{};
  struct stat open{};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &open) == 0 &&
         named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

}  // namespace

bool OutputFile::is_direct(const fs::path& path) {
  return is_standard_output(path) || (fs::exists(path) && !fs::is_regular_file(path));
}

OutputFile::OutputFile(const fs::path& path) : target_(path) {
  if (is_standard_output(path)) {
    // To open it anew would lose its position, and what a file has so far.
    stream_.rdbuf(std::cout.rdbuf());
    return;
  }
  if (!is_direct(path)) {
    if (fs::exists(path)) target_ = fs::canonical(path);  // A link stays a link.
    draft_ = name_draft(target_);
  }
  if (file_.open(draft_.empty() ? target_ : draft_, std::ios::out | std::ios::binary) == nullptr)
    stream_.setstate(std::ios::failbit);
  check();
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!draft_.empty()) fs::remove(draft_, ignored);
}

void OutputFile::write(std::string_view bytes) {
  stream_ << bytes;
  check();
}

void OutputFile::write(const ByteReader& read, std::size_t size) {
  for (std::string piece; size > 0; size -= piece.size()) {
    piece.resize(std::min(size, kMiB));
    read(std::as_writable_bytes(std::span(piece)));
    write(piece);
  }
}

void OutputFile::seek(std::size_t offset) {
  stream_.seekp(static_cast<std::streamoff>(offset));
  check();
}

void OutputFile::close() {
  stream_.flush();
  if (file_.is_open() && file_.close() == nullptr) stream_.setstate(std::ios::failbit);
  check();
}

void OutputFile::commit() {
  close();
  if (draft_.empty()) return;
  if (fs::exists(target_)) fs::permissions(draft_, fs::status(target_).permissions());
  fs::rename(draft_, target_);
}

void OutputFile::fail_with(std::string_view cause) const {
  fail(ErrorCode::kFailedPrecondition, "cannot write {}: {}", quote(target_.string()), cause);
}

void OutputFile::check() const {
  if (!stream_) fail_with(std::generic_category().message(errno));
}

}  // namespace tensorhold::cli
