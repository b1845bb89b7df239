#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "engine/core/descriptor.h"
#include "engine/core/immovable.h"
#include "engine/runtime/coverage.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// Host memory that a client maps too. It counts against the host's limit, and its size is sealed,
/// so that the client cannot take it from under the server. Making and destroying it may take long,
/// and may wait for the GPUs. Thread-safe.
class SharedMemory : Immovable {
 public:
  SharedMemory(const Machine& machine, std::size_t size);

  /// Whether the GPUs can address it.
  bool is_pinned() const { return pin_ != nullptr; }

  /// Gives the file away, for the client. Later calls give none.
  Descriptor take_file();

 private:
  friend class SharedRange;

  std::shared_ptr<void> reservation_;
  std::mutex mutex_;
  Descriptor file_;
  Mapping mapping_;
  std::shared_ptr<void> pin_;
  /// The ranges that downloads are writing.
  Coverage writers_;
};

/// A checked range of shared memory, which it keeps alive.
class SharedRange : Immovable {
 public:
  /// Refuses a range outside the memory. A range to write excludes other writers; so a download
  /// that its client has given up cannot spoil the one that took its place.
  SharedRange(std::shared_ptr<SharedMemory> memory, ByteRange range, bool writes);
  ~SharedRange();

  WritableBytes bytes() const {
    return memory_->mapping_.bytes().subspan(range_.offset, range_.size);
  }
  bool is_pinned() const { return memory_->is_pinned(); }

 private:
  std::shared_ptr<SharedMemory> memory_;
  ByteRange range_;
  bool writes_;
};

}  // namespace tensorhold
