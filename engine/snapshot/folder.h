// The files of a data directory. Errors name the file; a full disk is kResourceExhausted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/bytes.h"
#include "engine/core/descriptor.h"

namespace tensorhold::snapshot {

/// Changes whenever a file is written or replaced.
struct FileStamp {
  std::size_t size_bytes = 0;
  std::uint64_t inode = 0;
  std::int64_t modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

/// A file that is read, or written, from its start to its end.
class File {
 public:
  File(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  FileStamp stamp() const;

  /// Refuses a file that ends too soon.
  void read(WritableBytes bytes) const;
  std::string read_text(std::size_t size) const;

  void write(Bytes bytes) const;

  /// Returns once what was written would outlast a loss of power.
  void sync() const;

 private:
  Descriptor descriptor_;
  std::string path_;
};

/// A directory that no other Folder has open, in this process or another.
class Folder {
 public:
  /// Makes it if need be, for its owner alone.
  explicit Folder(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }

  std::vector<std::string> list() const;

  /// Empty if there is no such file.
  std::optional<FileStamp> stamp(const std::string& name) const;

  File open(const std::string& name) const;
  File create(const std::string& name) const;

  /// Gives this folder a file of another; as a hard link, where the file system has those.
  void adopt(const Folder& other, const std::string& name) const;

  void rename(const std::string& from, const std::string& to) const;
  void remove(const std::string& name) const;

  /// Returns once the names of its files would outlast a loss of power.
  void sync() const;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace tensorhold::snapshot
