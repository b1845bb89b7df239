#include "client/cli/files/output_file.h"

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include "client/cli/files/drafts.h"
#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : target_(path) {
  if (fs::is_regular_file(path)) target_ = fs::canonical(path);  // A link stays a link.
  if (fs::is_regular_file(path) || !fs::exists(path)) draft_ = name_draft(target_);
  stream_.open(draft_.empty() ? target_ : draft_, std::ios::binary);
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
  if (stream_.is_open()) stream_.close();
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
