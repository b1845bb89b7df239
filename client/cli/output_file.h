#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>

#include "engine/core/immovable.h"

namespace tensorhold::cli {

/// A file that takes the place of whatever is at its path only once it is complete. Pipes and
/// devices are written directly.
class OutputFile : Immovable {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  void check() const;

  std::filesystem::path target_;
  /// Empty if the target is written directly.
  std::filesystem::path draft_;
  std::ofstream stream_;
};

}  // namespace tensorhold::cli
