#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>
#include <system_error>

#include "engine/core/immovable.h"
#include "engine/core/random_id.h"

namespace tensorhold::testing {

/// Goes with all that is in it.
class TemporaryFolder : Immovable {
 public:
  TemporaryFolder() { std::filesystem::create_directory(path_); }

  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

  /// Makes any folders on the way, and returns the file's path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << content;
    return file;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("tensorhold-" + random_id());
};

}  // namespace tensorhold::testing
