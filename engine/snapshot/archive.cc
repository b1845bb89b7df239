#include "engine/snapshot/archive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::snapshot {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDraftName = "manifest.jsonl.draft";
constexpr std::string_view kRescuePrefix = "rescued-";

/// Makes a manifest the folder's own, though a loss of power may undo that until the folder syncs.
void publish(const Folder& folder, const Manifest& manifest) {
  const std::string text = format_manifest(manifest);
  const File draft = folder.create(kDraftName);
  draft.write(std::as_bytes(std::span(text)));
  draft.sync();
  folder.sync();  // The shards' names must last if the manifest does.
  folder.rename(kDraftName, kManifestName);
}

/// Calls `read`, and reports its refusal as the damage of a file.
template <class Read>
auto read_checked(const fs::path& path, const std::string& content, const Read& read) try {
  return read();
} catch (const Error& error) {
  const std::string file = fmt::format("'{}', which holds {}", plain_text(path.string()), content);
  if (error.code() != ErrorCode::kInvalidArgument) throw error.within("cannot restore " + file);
  fail(ErrorCode::kDataLoss, "{}, is damaged: {}", file, error.what());
}

std::string content_of(const Shard& shard) {
  if (shard.arrays.empty()) return "no array";
  const std::string first = quote(shard.arrays.front().name);
  return shard.arrays.size() == 1 ? first
                                  : fmt::format("{} and {} more", first, shard.arrays.size() - 1);
}

}  // namespace

Archive::Archive(Engine& engine, const fs::path& path) : engine_(engine), folder_(path) {
  if (folder_.stamp(kManifestName)) {
    restore();
  } else if (std::ranges::any_of(folder_.list(), is_shard_name)) {
    fail(ErrorCode::kDataLoss, "{} has the shards of a snapshot, but its {} is missing",
         quote(path.string()), kManifestName);
  } else {
    engine_.restore({});
    // From now on, a manifest that is missing has been lost.
    publish(folder_, manifest_);
  }
  restamp();
  folder_.create(kDraftName);  // A directory that cannot be written shows now.
  sweep();
}

void Archive::restore() {
  manifest_ = read_checked(folder_.path() / kManifestName, "the list of arrays", [&] {
    const File file = folder_.open(kManifestName);
    return parse_manifest(file.read_text(file.stamp().size_bytes));
  });
  manifest_.receipts.forget_old();
  Store::Capture capture{.version = manifest_.version, .receipts = manifest_.receipts};
  for (const Shard& shard : manifest_.shards) {
    for (Entry& entry : read_checked(folder_.path() / shard.file, content_of(shard), [&] {
           return read_shard(folder_, engine_.machine(), shard);
         })) {
      restored_.size_bytes += entry.second.array.type.size_bytes();
      capture.arrays.push_back(std::move(entry));
    }
  }
  restored_.version = capture.version;
  restored_.array_count = capture.arrays.size();
  engine_.restore(std::move(capture));
}

std::vector<fs::path> Archive::rescues() const {
  std::vector<fs::path> paths;
  for (const std::string& name : folder_.list()) {
    if (name.starts_with(kRescuePrefix)) paths.push_back(folder_.path() / name);
  }
  return paths;
}

Archive::Saved Archive::save() {
  engine_.watchdog().check();
  Update update = compare(std::vector(engine_.machine().device_count(), true));
  if (!update.lost.empty()) {
    fail(ErrorCode::kDataLoss, "a device failed while it was rewriting {}; write or delete it",
         quote(update.lost.front()));
  }
  return apply(std::move(update));
}

Archive::Rescued Archive::rescue() {
  Update update = compare(engine_.machine().examine_devices());
  if (update.lost.empty()) {
    apply(std::move(update));
    return {};
  }
  const Folder folder(folder_.path() / fmt::format("{}{}", kRescuePrefix, update.next.version));
  for (const Shard& shard : update.next.shards) folder.adopt(folder_, shard.file);
  // Some of those writes are lost, so their ids must not say that they have happened.
  update.next.receipts.forget_until(update.next.version);
  write_into(folder, update);
  folder.sync();
  return {folder.path(), std::move(update.lost)};
}

Archive::Update Archive::compare(const std::vector<bool>& is_readable) {
  Store::Capture capture = engine_.capture();
  manifest_.receipts.append(std::move(capture.receipts));
  manifest_.receipts.forget_old();
  std::vector<Entry>& entries = capture.arrays;
  const auto is_lost = [&](const Entry& entry) {
    return !is_readable[entry.second.array.device()] || entry.second.array.buffer->damaged;
  };

  Update update{.next = {capture.version, {}, manifest_.receipts}};
  std::vector<bool> is_saved(entries.size());
  for (const Shard& shard : manifest_.shards) {
    if (folder_.stamp(shard.file) != stamps_[shard.file]) {
      update.saved.disturbed.push_back(shard.file);
      continue;
    }
    Shard kept{shard.file, shard.size_bytes, shard.checksum};
    std::vector<std::size_t> unchanged;
    std::size_t live_bytes = 0;
    bool is_irreplaceable = false;
    for (const SavedArray& saved : shard.arrays) {
      const auto entry = std::ranges::lower_bound(entries, saved.name, {}, &Entry::first);
      if (entry == entries.end() || entry->first != saved.name) continue;
      const bool is_unchanged = entry->second.version == saved.version;
      if (!is_unchanged && !is_lost(*entry)) continue;
      is_irreplaceable = is_irreplaceable || is_lost(*entry);
      kept.arrays.push_back(saved);
      kept.arrays.back().device = engine_.machine().name(entry->second.array.buffer->home());
      live_bytes += bytes_in_shard(*entry);
      if (is_unchanged) unchanged.push_back(entry - entries.begin());
    }
    // Writing the rest of a shard that is mostly dead keeps the dead bytes below the live ones.
    if (live_bytes < shard.size_bytes / 2 && !is_irreplaceable) continue;
    for (const std::size_t index : unchanged) is_saved[index] = true;
    update.next.shards.push_back(std::move(kept));
  }

  SnapshotInfo& info = update.saved.info;
  info = {.version = capture.version, .array_count = entries.size()};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::size_t size = entries[i].second.array.type.size_bytes();
    info.size_bytes += size;
    if (is_saved[i]) continue;
    if (is_lost(entries[i])) {
      update.lost.push_back(entries[i].first);
    } else {
      ++info.written_array_count;
      info.written_bytes += size;
      update.unwritten.push_back(std::move(entries[i]));
    }
  }
  return update;
}

void Archive::write_into(const Folder& folder, Update& update) {
  for (std::vector<Entry>& entries : divide_into_shards(std::move(update.unwritten))) {
    update.next.shards.push_back(write_shard(folder, engine_.machine(), std::move(entries)));
  }
  publish(folder, update.next);
}

Archive::Saved Archive::apply(Update update) {
  const bool is_same = update.unwritten.empty() && update.next.version == manifest_.version &&
                       update.next.shards == manifest_.shards &&
                       folder_.stamp(kManifestName) == stamps_[kManifestName];
  if (!is_same) {
    try {
      write_into(folder_, update);
    } catch (...) {
      sweep();  // On a full disk, the next try needs the room.
      throw;
    }
    manifest_ = std::move(update.next);
    restamp();
  }
  sweep();
  return std::move(update.saved);
}

void Archive::restamp() {
  std::map<std::string, FileStamp> stamps;
  for (const Shard& shard : manifest_.shards) {
    const auto known = stamps_.find(shard.file);
    stamps[shard.file] =
        known != stamps_.end() ? known->second : folder_.stamp(shard.file).value_or(FileStamp());
  }
  stamps[kManifestName] = folder_.stamp(kManifestName).value_or(FileStamp());
  stamps_ = std::move(stamps);
}

void Archive::sweep() const {
  folder_.sync();  // Until then, the manifest before may come back.
  std::set<std::string_view> needed;
  for (const Shard& shard : manifest_.shards) needed.insert(shard.file);
  for (const std::string& name : folder_.list()) {
    if (name == kDraftName || (is_shard_name(name) && !needed.contains(name))) folder_.remove(name);
  }
}

}  // namespace tensorhold::snapshot
