#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/core/server_info.h"
#include "engine/runtime/engine.h"
#include "engine/snapshot/folder.h"
#include "engine/snapshot/manifest.h"
#include "engine/snapshot/shards.h"

namespace tensorhold::snapshot {

/// An engine's data directory, which at every moment holds one complete snapshot: shards never
/// change, the manifest is replaced in one step once they are on the disk, and only then do old
/// shards go. One thread uses it at a time, while any use the engine.
class Archive : Immovable {
 public:
  /// Restores the snapshot into an engine that has not been used. If it throws, as it does with
  /// kDataLoss for damage, it has changed no file.
  Archive(Engine& engine, const std::filesystem::path& path);

  const SnapshotInfo& restored() const { return restored_; }

  /// The directories within that hold arrays which are not loaded: those that `rescue` has made,
  /// and one for shards that no interrupted save accounts for.
  std::vector<std::filesystem::path> set_aside() const;

  struct Saved {
    SnapshotInfo info{};
    /// Shards that something else had changed or removed, and whose arrays were written anew.
    std::vector<std::string> disturbed{};
  };

  /// Makes the engine's arrays the snapshot. If it throws, the one before still stands.
  Saved save();

  struct Rescued {
    /// Empty if no array was lost, so that an ordinary snapshot was saved.
    std::filesystem::path path{};
    /// Arrays whose latest values could not be read.
    std::vector<std::string> lost{};
  };

  /// Saves what it can after a device's failure. With arrays lost, the rest are of no one moment;
  /// so the snapshot stays, and they go to a data directory of their own inside this one. There a
  /// lost array has the value that the snapshot has, if any.
  Rescued rescue();

 private:
  /// How a capture differs from the snapshot.
  struct Update {
    /// See Store::Capture.
    std::shared_ptr<void> snapshot{};
    WallClock clock{};
    /// With the shards that can stay.
    Manifest next{};
    std::vector<Entry> unwritten{};
    std::vector<std::string> lost{};
    Saved saved{};
  };

  void restore();
  Rescued rescue_from(const std::vector<bool>& is_readable);
  Update compare(const std::vector<bool>& is_readable);
  Saved apply(Update update);
  void write_into(const Folder& folder, Update& update);

  void restamp();

  bool is_disturbed() const;
  std::vector<std::string> unlisted_shards() const;

  /// Removes the files that the snapshot does not need.
  void sweep() const;

  Engine& engine_;
  Folder folder_;
  Manifest manifest_;
  /// Of its files, as they were when they were known to be sound.
  std::map<std::string, FileStamp> stamps_;
  SnapshotInfo restored_;
  /// The engine's count of commits before the last save that succeeded, and what that held.
  std::optional<std::pair<std::uint64_t, SnapshotInfo>> last_save_;
};

}  // namespace tensorhold::snapshot
