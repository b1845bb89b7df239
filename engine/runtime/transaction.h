#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/request.h"
#include "engine/runtime/device_array.h"
#include "engine/runtime/name_set.h"
#include "engine/runtime/store.h"

namespace tensorhold {

/// Who else can see an array's buffer.
enum class Sharing : std::uint8_t {
  /// Nobody: this transaction made it.
  kPrivate,
  /// The store, which needs its value if the transaction fails.
  kStoreOnly,
  /// A reader, such as a download in progress.
  kShared,
};

/// One request's view of the store, with its own changes laid over it. The request holds locks on
/// every name that it passes here.
class Transaction {
 public:
  /// What a name means in this transaction.
  struct Slot {
    std::optional<StoredArray> stored;
    Sharing sharing = Sharing::kPrivate;
    bool is_changed = false;
    /// Identifies a value that the name is about to be given. `expand` lists such a name already.
    std::optional<std::size_t> promise{};
    /// Whether the name was in the store, and has not been erased or bound anew since.
    bool is_original = false;

    /// Gives the name a new value in a new buffer.
    const DeviceArray& replace(DeviceArray array);

    /// Gives the name a new value in the buffer that it has.
    void rewrite();
  };

  explicit Transaction(const Store& store, NameSet temporaries = {})
      : store_(store), temporaries_(std::move(temporaries)) {}

  /// Throws kAborted unless all hold.
  void require(std::span<const Precondition> preconditions) const;

  /// Null if there is no such array. Valid until the name changes. The version of an array that
  /// this transaction wrote is 0.
  const StoredArray* find(std::string_view name);

  /// Throws kNotFound for a missing array, and kDataLoss for a damaged one.
  const StoredArray& read(std::string_view name);

  /// What `read` gives for each name that is as the store has it, found all at once. The others
  /// get null, as do empty names and those for which `read` throws.
  std::vector<const StoredArray*> read_ahead(std::vector<std::string_view> names) const;

  /// The arrays in a group, in order; valid until one of them changes. One that is only promised
  /// has no `stored`.
  std::vector<NamedArray> members(std::string_view group) const;

  /// The existing arrays that a name or a group stands for, in order.
  std::vector<std::string> expand(std::string_view name);

  /// The same, but throws kNotFound if there are none.
  std::vector<std::string> expand_existing(std::string_view name);

  /// For changing a name. It stays where it is.
  Slot& slot(std::string_view name);

  std::optional<std::size_t> promise(std::string_view name) const;

  /// Gives the name a new buffer with the same value, and so the same version.
  void relocate(std::string_view name, DeviceArray array);

  void rename(std::string_view from, std::string_view to);

  /// Erases an array or a group, and returns how many arrays that was.
  std::size_t erase(std::string_view name);

  /// The same for several, which may overlap. Unless `missing_ok`, each must exist beforehand.
  std::size_t erase_all(std::span<const std::string> names, bool missing_ok);

  const NameSet& temporaries() const { return temporaries_; }
  bool is_temporary(std::string_view name) const { return temporaries_.contains(name); }

  /// Has the arrays of a group keep their tenure, whatever lifetime the request has.
  void fix_tenure(std::string group) { fixed_tenures_.push_back(std::move(group)); }
  bool has_fixed_tenure(std::string_view name) const;

  /// Gives the tenure of a written array, whose slot has the one that it had.
  using Retenure = std::function<Tenure(std::string_view name, const Slot& slot)>;

  /// Notes that an op applies to so many members of a group, or makes so many. Throws
  /// kResourceExhausted past the limit for one request.
  void count_members(std::size_t count);

  /// What to commit, with a receipt for `id`. It takes the changes with it, so nothing may be read
  /// afterwards. Throws kResourceExhausted if they would make too many arrays.
  Store::Changes take_changes(const RequestId& id = {}, const Retenure& retenure = {});

 private:
  [[noreturn]] void fail_missing_with_hint(std::string_view name) const;

  Slot* find_slot(std::string_view name) const;

  /// Each operand that is a group is a visit to all its members.
  void count_visits(std::size_t count) const;

  const Store& store_;
  NameSet temporaries_;
  std::vector<std::string> fixed_tenures_;
  std::map<std::string, Slot, std::less<>> slots_;
  /// The same by hash, since each op looks its names up several times.
  absl::flat_hash_map<std::string_view, Slot*> index_;
  /// How many of them began as entries of the store.
  std::size_t loaded_count_ = 0;
  std::size_t member_count_ = 0;
  mutable std::size_t visit_count_ = 0;
};

/// Throws the kNotFound for an array or a group.
[[noreturn]] void fail_missing(std::string_view name);

}  // namespace tensorhold
