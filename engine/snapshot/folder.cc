#include "engine/snapshot/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <span>
#include <system_error>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::snapshot {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view action, const fs::path& path, int cause = errno) {
  const bool is_full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
  fail(is_full ? ErrorCode::kResourceExhausted : ErrorCode::kFailedPrecondition,
       "cannot {} '{}': {}", action, plain_text(path.string()),
       std::generic_category().message(cause));
}

FileStamp stamp_of(const struct stat& status) {
  return {static_cast<std::size_t>(status.st_size), status.st_ino,
          (status.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000) + status.st_mtim.tv_nsec};
}

Descriptor open_directory(const fs::path& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) fail_to("open the directory", path);
  return directory;
}

void make_directory(const fs::path& path) {
  std::error_code unreadable;
  if (fs::exists(path, unreadable) || unreadable) return;
  make_directory(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_to("make the directory", path);
  File(open_directory(path.parent_path()), path.parent_path()).sync();
}

}  // namespace

FileStamp File::stamp() const {
  struct stat status{};
  if (fstat(descriptor_.number(), &status) != 0) fail_to("describe", path_);
  return stamp_of(status);
}

void File::read(WritableBytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::read(descriptor_.number(), bytes.data(), bytes.size());
    if (count == 0) reject("it is cut short");
    if (count < 0 && errno != EINTR) fail_to("read", path_);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

std::string File::read_text(std::size_t size) const {
  std::string text(size, '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to("write", path_);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void File::sync() const {
  if (fsync(descriptor_.number()) != 0) fail_to("write", path_);
}

Folder::Folder(fs::path path) : path_(std::move(path)) {
  make_directory(fs::absolute(path_));
  descriptor_ = open_directory(path_);
  // The lock goes with the process, however that ends.
  if (flock(descriptor_.number(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) fail_to("lock", path_);
  fail(ErrorCode::kFailedPrecondition, "another server is using the data directory {}",
       quote(path_.string()));
}

std::vector<std::string> Folder::list() const {
  // By its descriptor, like all else; for the directory may have been renamed.
  dirent** entries = nullptr;
  const int count = scandirat(descriptor_.number(), ".", &entries, nullptr, nullptr);
  if (count < 0) fail_to("list", path_);
  std::vector<std::string> names;
  for (dirent* entry : std::span(entries, count)) {
    names.emplace_back(entry->d_name);
    std::free(entry);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

std::optional<FileStamp> Folder::stamp(const std::string& name) const {
  struct stat status{};
  if (fstatat(descriptor_.number(), name.c_str(), &status, 0) == 0) return stamp_of(status);
  if (errno != ENOENT) fail_to("describe", path_ / name);
  return std::nullopt;
}

File Folder::open(const std::string& name) const {
  Descriptor file(openat(descriptor_.number(), name.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_to("read", path_ / name);
  return {std::move(file), path_ / name};
}

File Folder::create(const std::string& name) const {
  constexpr mode_t kByUmask = 0666;
  Descriptor file(openat(descriptor_.number(), name.c_str(),
                         O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kByUmask));
  if (!file) fail_to("write", path_ / name);
  return {std::move(file), path_ / name};
}

void Folder::adopt(const Folder& other, const std::string& name) const {
  if (linkat(other.descriptor_.number(), name.c_str(), descriptor_.number(), name.c_str(), 0) == 0)
    return;
  std::error_code error;
  if (!fs::copy_file(other.path_ / name, path_ / name, error))
    fail_to("write", path_ / name, error.value());
  open(name).sync();
}

void Folder::rename(const std::string& from, const std::string& to) const {
  if (renameat(descriptor_.number(), from.c_str(), descriptor_.number(), to.c_str()) != 0)
    fail_to("write", path_ / to);
}

void Folder::remove(const std::string& name) const {
  if (unlinkat(descriptor_.number(), name.c_str(), 0) != 0 && errno != ENOENT)
    fail_to("remove", path_ / name);
}

void Folder::sync() const {
  if (fsync(descriptor_.number()) != 0) fail_to("write", path_);
}

}  // namespace tensorhold::snapshot
