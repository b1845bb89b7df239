#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "engine/core/immovable.h"
#include "tensorhold/client.h"

namespace tensorhold::cli {

/// A file that takes the place of whatever is at its path only once it is complete. Pipes,
/// devices and standard output are written directly.
class OutputFile : Immovable {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  /// Whether what is written to that path cannot be taken back.
  static bool is_direct(const std::filesystem::path& path);

  bool is_regular() const { return !draft_.empty(); }

  /// Where a regular file is until the commit.
  const std::filesystem::path& draft() const { return draft_; }

  void write(std::string_view bytes);
  void write(const ByteReader& read, std::size_t size);
  void seek(std::size_t offset);

  /// Ends the writing, for a commit that comes later.
  void close();
  void commit();

  [[noreturn]] void fail_with(std::string_view cause) const;

 private:
  void check() const;

  std::filesystem::path target_;
  std::filesystem::path draft_;
  std::filebuf file_;
  std::ostream stream_{&file_};
};

}  // namespace tensorhold::cli
