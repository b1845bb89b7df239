#include "engine/snapshot/archive.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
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

/// There for as long as the directory may have shards that the manifest does not list.
constexpr const char* kMarkName = "snapshot-in-progress";
constexpr const char* kUnlistedName = "unlisted";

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

bool is_lost(const Entry& entry, const std::vector<bool>& is_readable) {
  return !is_readable[entry.second.array.device()] || entry.second.array.buffer->damaged;
}

/// What a shard has that the next snapshot needs: arrays that are unchanged, or else are lost.
struct Remainder {
  Shard shard;
  /// Places in the capture.
  std::vector<std::size_t> unchanged{};
  std::size_t live_bytes = 0;
  bool is_irreplaceable = false;
};

Remainder remainder_of(const Shard& shard, const std::vector<Entry>& entries,
                       const std::vector<bool>& is_readable, const Machine& machine,
                       const WallClock& clock) {
  Remainder rest{{shard.file, shard.size_bytes, shard.checksum}};
  for (const SavedArray& saved : shard.arrays) {
    const auto entry = std::ranges::lower_bound(entries, saved.name, {}, &Entry::first);
    if (entry == entries.end() || entry->first != saved.name) continue;
    const bool is_unchanged = entry->second.version == saved.version;
    if (!is_unchanged && !is_lost(*entry, is_readable)) continue;
    rest.is_irreplaceable = rest.is_irreplaceable || is_lost(*entry, is_readable);
    rest.shard.arrays.push_back(is_unchanged ? describe(machine, clock, *entry) : saved);
    rest.live_bytes += bytes_in_shard(*entry);
    if (is_unchanged) rest.unchanged.push_back(entry - entries.begin());
  }
  return rest;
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
  // Without the mark, someone has put an older manifest here; and those may be the only copies.
  if (const auto unlisted = unlisted_shards(); !unlisted.empty() && !folder_.stamp(kMarkName)) {
    const Folder aside(path / kUnlistedName);
    for (const std::string& name : unlisted) folder_.rename(name, fs::path(kUnlistedName) / name);
    aside.sync();
  }
  folder_.create(kMarkName);  // A directory that cannot be written shows now.
  sweep();
}

void Archive::restore() {
  manifest_ = read_checked(folder_.path() / kManifestName, "the list of arrays", [&] {
    const File file = folder_.open(kManifestName);
    return parse_manifest(file.read_text(file.stamp().size_bytes));
  });
  manifest_.receipts.forget_old();
  Store::Capture capture{.version = manifest_.version, .receipts = manifest_.receipts};
  const WallClock clock;
  std::vector<std::string> damages;
  for (const Shard& shard : manifest_.shards) {
    try {
      std::ranges::move(
          read_checked(folder_.path() / shard.file, content_of(shard),
                       [&] { return read_shard(folder_, engine_.machine(), clock, shard); }),
          std::back_inserter(capture.arrays));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kDataLoss) throw;
      damages.emplace_back(error.what());
    }
  }
  if (!damages.empty()) fail(ErrorCode::kDataLoss, "{}", fmt::join(damages, "; and "));
  for (const auto& [name, stored] : capture.arrays)
    restored_.size_bytes += stored.array.type.size_bytes();
  restored_.version = capture.version;
  restored_.array_count = capture.arrays.size();
  engine_.restore(std::move(capture));
}

std::vector<fs::path> Archive::set_aside() const {
  std::vector<fs::path> paths;
  for (const std::string& name : folder_.list()) {
    if (name.starts_with(kRescuePrefix) || name == kUnlistedName)
      paths.push_back(folder_.path() / name);
  }
  return paths;
}

Archive::Saved Archive::save() {
  engine_.watchdog().check();
  const std::uint64_t commit_count = engine_.commit_count();
  if (last_save_ && last_save_->first == commit_count && !is_disturbed())
    return {last_save_->second};
  Update update = compare(std::vector(engine_.machine().device_count(), true));
  if (!update.lost.empty()) {
    fail(ErrorCode::kDataLoss, "a device failed while it was rewriting {}; write or delete it",
         quote(update.lost.front()));
  }
  Saved saved = apply(std::move(update));
  last_save_.emplace(commit_count, SnapshotInfo{saved.info.version, saved.info.array_count,
                                                saved.info.size_bytes});
  return saved;
}

Archive::Rescued Archive::rescue() {
  std::vector<bool> is_readable = engine_.machine().examine_devices();
  try {
    return rescue_from(is_readable);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
  }
  // Another GPU has failed, or cannot be read without the first.
  std::fill(is_readable.begin() + kFirstGpu, is_readable.end(), false);
  return rescue_from(is_readable);
}

Archive::Rescued Archive::rescue_from(const std::vector<bool>& is_readable) {
  Update update = compare(is_readable);
  if (update.lost.empty()) {
    apply(std::move(update));
    return {};
  }
  const Folder folder(folder_.path() / fmt::format("{}{}", kRescuePrefix, update.next.version));
  // It may have files from a try that failed.
  for (const std::string& name : folder.list()) {
    if (is_shard_name(name) && !folder.stamp(kManifestName)) folder.remove(name);
  }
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

  Update update{.snapshot = capture.snapshot, .next = {capture.version, {}, manifest_.receipts}};
  std::vector<bool> is_saved(entries.size());
  for (const Shard& shard : manifest_.shards) {
    if (folder_.stamp(shard.file) != stamps_[shard.file]) {
      update.saved.disturbed.push_back(shard.file);
      continue;
    }
    Remainder rest = remainder_of(shard, entries, is_readable, engine_.machine(), update.clock);
    // Writing the rest of a shard that is mostly dead keeps the dead bytes below the live ones.
    if (rest.live_bytes < shard.size_bytes / 2 && !rest.is_irreplaceable) continue;
    for (const std::size_t index : rest.unchanged) is_saved[index] = true;
    update.next.shards.push_back(std::move(rest.shard));
  }

  SnapshotInfo& info = update.saved.info;
  info = {.version = capture.version, .array_count = entries.size()};
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::size_t size = entries[i].second.array.type.size_bytes();
    info.size_bytes += size;
    if (is_saved[i]) continue;
    if (is_lost(entries[i], is_readable)) {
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
    update.next.shards.push_back(
        write_shard(folder, engine_.machine(), update.clock, std::move(entries)));
  }
  publish(folder, update.next);
}

Archive::Saved Archive::apply(Update update) {
  const bool is_same = update.unwritten.empty() && update.next.version == manifest_.version &&
                       update.next.shards == manifest_.shards &&
                       folder_.stamp(kManifestName) == stamps_[kManifestName];
  if (!is_same) {
    try {
      folder_.create(kMarkName);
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

bool Archive::is_disturbed() const {
  return std::ranges::any_of(
      stamps_, [this](const auto& known) { return folder_.stamp(known.first) != known.second; });
}

std::vector<std::string> Archive::unlisted_shards() const {
  std::set<std::string_view> listed;
  for (const Shard& shard : manifest_.shards) listed.insert(shard.file);
  std::vector<std::string> names = folder_.list();
  std::erase_if(names, [&](const std::string& name) {
    return !is_shard_name(name) || listed.contains(name);
  });
  return names;
}

void Archive::sweep() const {
  if (!folder_.stamp(kMarkName)) return;
  folder_.sync();  // Until then, the manifest before may come back.
  for (const std::string& name : unlisted_shards()) folder_.remove(name);
  folder_.remove(kDraftName);
  folder_.remove(kMarkName);
}

}  // namespace tensorhold::snapshot
