#include "engine/runtime/transaction.h"

#include <algorithm>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Planning takes memory for each, which no limit counts.
constexpr std::size_t kMaxMembers = 1'000'000;
constexpr std::size_t kMaxVisits = 10'000'000;

/// A larger store has a larger limit, so that any group of it can be deleted.
constexpr std::size_t kVisitsForEachArray = 5;

}  // namespace

void fail_missing(std::string_view name) {
  fail(ErrorCode::kNotFound, "there is no {} {}", is_group(name) ? "group" : "array", quote(name));
}

void Transaction::fail_missing_with_hint(std::string_view name) const {
  const std::string group = std::string(name) + '/';
  if (is_group(name) || is_temporary(name) || store_.version_of(group) == 0) fail_missing(name);
  fail(ErrorCode::kNotFound, "there is no array {}, but there is a group {}", quote(name),
       quote(group));
}

bool Transaction::has_fixed_tenure(std::string_view name) const {
  return std::ranges::any_of(fixed_tenures_,
                             [&](const std::string& group) { return name.starts_with(group); });
}

void Transaction::require(std::span<const Precondition> preconditions) const {
  const auto state = [](Version version) {
    return version == 0 ? "missing" : fmt::format("at version {}", version);
  };
  // Finding a group's version takes a look at each member.
  std::map<std::string_view, Version> known;
  for (const auto& [name, expected] : preconditions) {
    if (!known.contains(name)) known[name] = store_.version_of(name);
    const Version actual = known[name];
    if (actual != expected) {
      fail(ErrorCode::kAborted, "{} had to be {}, but is {}", quote(name), state(expected),
           state(actual));
    }
  }
}

Transaction::Slot* Transaction::find_slot(std::string_view name) const {
  if (index_.empty()) return nullptr;
  const auto found = index_.find(name);
  return found == index_.end() ? nullptr : found->second;
}

Transaction::Slot& Transaction::slot(std::string_view name) {
  if (Slot* known = find_slot(name)) return *known;

  Slot loaded;
  if (const StoredArray* stored = is_temporary(name) ? nullptr : store_.find(name)) {
    const std::shared_ptr<Buffer>& buffer = stored->array.buffer;
    const bool is_alone = buffer.use_count() == 1;
    ++loaded_count_;
    // use_count() orders nothing. Dropping a reference does: it puts what follows after the reads
    // of those who dropped theirs.
    std::shared_ptr<Buffer>(buffer).reset();
    loaded = {.stored = *stored,
              .sharing = is_alone ? Sharing::kStoreOnly : Sharing::kShared,
              .is_original = true};
  }
  // Members of a group come in order.
  auto& [key, added] = *slots_.emplace_hint(slots_.end(), name, std::move(loaded));
  index_.emplace(key, &added);
  return added;
}

const StoredArray* Transaction::find(std::string_view name) {
  const Slot* own = find_slot(name);
  if (own == nullptr) return is_temporary(name) ? nullptr : store_.find(name);
  return own->stored ? &*own->stored : nullptr;
}

std::optional<std::size_t> Transaction::promise(std::string_view name) const {
  const Slot* own = find_slot(name);
  return own == nullptr ? std::nullopt : own->promise;
}

const StoredArray& Transaction::read(std::string_view name) {
  const StoredArray* stored = find(name);
  if (stored == nullptr) fail_missing_with_hint(name);
  if (stored->array.buffer->damaged) {
    fail(ErrorCode::kDataLoss, "a device failed while it was rewriting {}", quote(name));
  }
  return *stored;
}

std::vector<const StoredArray*> Transaction::read_ahead(std::vector<std::string_view> names) const {
  for (std::string_view& name : names) {
    if (find_slot(name) != nullptr || is_temporary(name)) name = {};
  }
  std::vector<const StoredArray*> found = store_.find_all(names);
  for (const StoredArray*& stored : found) {
    if (stored != nullptr && stored->array.buffer->damaged) stored = nullptr;
  }
  return found;
}

std::vector<NamedArray> Transaction::members(std::string_view group) const {
  std::vector<NamedArray> found;
  if (!is_temporary(group)) found = store_.members(group);
  count_visits(found.size());
  if (temporaries_.overlaps(group)) {
    std::erase_if(found, [this](const NamedArray& member) { return is_temporary(member.name); });
  }
  auto own = slots_.lower_bound(group);
  const auto has_own = [&] { return own != slots_.end() && own->first.starts_with(group); };
  if (!has_own()) return found;

  // A slot takes the place of the store's entry.
  std::vector<NamedArray> merged;
  auto stored = found.begin();
  for (; has_own(); ++own) {
    const auto& [name, slot] = *own;
    for (; stored != found.end() && stored->name <= name; ++stored) {
      if (stored->name != name) merged.push_back(*stored);
    }
    if (slot.stored || slot.promise)
      merged.push_back({name, slot.stored ? &*slot.stored : nullptr});
  }
  merged.insert(merged.end(), stored, found.end());
  count_visits(merged.size() - std::min(merged.size(), found.size()));
  return merged;
}

std::vector<std::string> Transaction::expand(std::string_view name) {
  std::vector<std::string> names;
  if (is_group(name)) {
    for (const NamedArray& member : members(name)) names.emplace_back(member.name);
  } else if (find(name) != nullptr || promise(name)) {
    names.emplace_back(name);
  }
  return names;
}

std::vector<std::string> Transaction::expand_existing(std::string_view name) {
  std::vector<std::string> names = expand(name);
  if (names.empty()) fail_missing_with_hint(name);
  return names;
}

const DeviceArray& Transaction::Slot::replace(DeviceArray array) {
  sharing = Sharing::kPrivate;
  is_changed = true;
  const Tenure tenure = stored ? stored->tenure : Tenure{};
  return stored.emplace(StoredArray{std::move(array), 0, tenure}).array;
}

void Transaction::Slot::rewrite() {
  if (stored) stored->version = 0;
  is_changed = true;
}

void Transaction::relocate(std::string_view name, DeviceArray array) {
  const StoredArray& old = read(name);
  Slot moved{StoredArray{std::move(array), old.version, old.tenure}, Sharing::kPrivate, true};
  Slot& own = slot(name);
  moved.is_original = own.is_original;
  own = std::move(moved);
}

void Transaction::rename(std::string_view from, std::string_view to) {
  const Sharing sharing = slot(from).sharing;
  Slot moved{StoredArray{read(from).array}, sharing, true};
  erase(from);
  slot(to) = std::move(moved);
}

std::size_t Transaction::erase(std::string_view name) {
  const std::vector<std::string> names = expand(name);
  for (const std::string& erased : names) slot(erased) = {.stored = {}, .is_changed = true};
  return names.size();
}

std::size_t Transaction::erase_all(std::span<const std::string> names, bool missing_ok) {
  if (!missing_ok) {
    for (const std::string& name : names) expand_existing(name);
  }
  std::size_t count = 0;
  for (const std::string& name : names) count += erase(name);
  return count;
}

void Transaction::count_members(std::size_t count) {
  member_count_ += count;
  if (member_count_ <= kMaxMembers) return;
  fail(ErrorCode::kResourceExhausted,
       "with {} here, the request works on more than the limit of {} members of groups", count,
       kMaxMembers);
}

void Transaction::count_visits(std::size_t count) const {
  const std::size_t limit = std::max(kMaxVisits, kVisitsForEachArray * store_.max_arrays());
  visit_count_ += count;
  if (visit_count_ <= limit) return;
  fail(ErrorCode::kResourceExhausted,
       "the groups that the request names have more than the limit of {} members in all", limit);
}

Store::Changes Transaction::take_changes(const RequestId& id, const Retenure& retenure) {
  Store::Changes changes;
  std::size_t stored_count = 0;
  index_.clear();
  while (!slots_.empty()) {
    auto node = slots_.extract(slots_.begin());
    Slot& changed = node.mapped();
    if (is_temporary(node.key())) continue;
    stored_count += changed.stored ? 1 : 0;
    if (!changed.is_changed) continue;
    if (changed.stored) {
      Tenure& tenure = changed.stored->tenure;
      if (changed.stored->version == 0 && retenure) tenure = retenure(node.key(), changed);
      changes.tenures.add(node.key(), tenure);
      changes.written.emplace_hint(changes.written.end(), std::move(node.key()),
                                   std::move(*changed.stored));
    } else {
      changes.erased.push_back(std::move(node.key()));
    }
  }
  if (stored_count > loaded_count_)
    changes.growth.emplace(store_.reserve(stored_count - loaded_count_));
  const bool is_write = !changes.written.empty() || !changes.erased.empty();
  if (is_write && !id.text.empty() && store_.keeps_receipts()) changes.receipts.add({id.text});
  return changes;
}

}  // namespace tensorhold
