#include "client/cli/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : target_(path) {
  if (fs::is_regular_file(path)) target_ = fs::canonical(path);  // A link stays a link.
  if (fs::is_regular_file(path) || !fs::exists(path)) {
    draft_ = fs::path(target_).replace_filename(fmt::format(".tensorhold-{}.partial", getpid()));
  }
  stream_.open(draft_.empty() ? target_ : draft_, std::ios::binary);
  check();
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!draft_.empty()) fs::remove(draft_, ignored);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  check();
}

void OutputFile::commit() {
  stream_.close();
  check();
  if (draft_.empty()) return;
  if (fs::exists(target_)) fs::permissions(draft_, fs::status(target_).permissions());
  fs::rename(draft_, target_);
}

void OutputFile::check() const {
  if (!stream_) {
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::kFailedPrecondition, "cannot write {}: {}", quote(target_.string()), cause);
  }
}

}  // namespace tensorhold::cli
