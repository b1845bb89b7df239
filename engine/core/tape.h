#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/bytes.h"
#include "engine/core/copier.h"

namespace tensorhold {

/// Runs of bytes as if they lay end to end, which is how the data of arrays travels. It owns none
/// of them, and only `copy_from` and `copy_to` look at them. Ranges must lie within it.
template <class Byte>
class Tape {
 public:
  using Run = std::span<Byte>;

  Tape() = default;
  explicit Tape(Run run) { append(run); }

  void append(Run run) {
    runs_.push_back(run);
    ends_.push_back(size() + run.size());
  }

  const std::vector<Run>& runs() const { return runs_; }
  Run run_after(std::size_t index) const {
    return index + 1 < runs_.size() ? runs_[index + 1] : Run();
  }
  std::size_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  /// Calls `visit(index of a run, part of that run)` for each part of a range. None is empty.
  template <class Visit>
  void for_each(ByteRange range, const Visit& visit) const {
    auto index =
        static_cast<std::size_t>(std::ranges::upper_bound(ends_, range.offset) - ends_.begin());
    for (std::size_t at = range.offset; at < range.end(); ++index) {
      const std::size_t length = std::min(ends_[index], range.end()) - at;
      if (length > 0) visit(index, runs_[index].last(ends_[index] - at).first(length));
      at += length;
    }
  }

  Tape cut(ByteRange range) const {
    Tape part;
    for_each(range, [&](std::size_t /*index*/, Run run) { part.append(run); });
    return part;
  }

  /// Fills `to` with the bytes from `offset` on.
  void copy_to(std::size_t offset, WritableBytes to) const {
    const Copier copier(to.size() >= kMinBytesPastCache);
    for_each({offset, to.size()}, [&](std::size_t index, Run run) {
      copier.copy(std::exchange(to, to.subspan(run.size())).data(), run.data(), run.size(),
                  run_after(index));
    });
  }

  /// Overwrites the bytes from `offset` on.
  void copy_from(std::size_t offset, const Tape<const std::byte>& from) const {
    const Copier copier(from.size() >= kMinBytesPastCache);
    for (std::size_t index = 0; index < from.runs().size(); ++index) {
      Bytes source = from.runs()[index];
      const ByteRange range{std::exchange(offset, offset + source.size()), source.size()};
      for_each(range, [&](std::size_t /*index*/, Run run) {
        const Bytes part = std::exchange(source, source.subspan(run.size()));
        copier.copy(run.data(), part.data(), run.size(),
                    source.empty() ? from.run_after(index) : source);
      });
    }
  }

 private:
  static constexpr std::size_t kMinBytesPastCache = 512 * kKiB;

  std::vector<Run> runs_;
  std::vector<std::size_t> ends_;
};

using ReadableTape = Tape<const std::byte>;
using WritableTape = Tape<std::byte>;

}  // namespace tensorhold
