// Moving arrays between a client's bytes and devices. Each object is used by one thread at a time,
// must not outlive its engine, and holds no stream or staging memory between calls.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "engine/core/request.h"
#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/store.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

/// Walks the bytes of several arrays as if they lay end to end.
class ArrayCursor {
 public:
  struct Run {
    DeviceId device;
    std::span<std::byte> bytes;
  };

  explicit ArrayCursor(std::vector<DeviceArray> arrays);

  const std::vector<DeviceArray>& arrays() const { return arrays_; }
  std::size_t total() const { return total_; }
  std::size_t remaining() const { return total_ - passed_; }

  /// Passes over up to `most` bytes, all of one array. Some must remain.
  Run advance(std::size_t most);

 private:
  std::vector<DeviceArray> arrays_;
  std::size_t total_ = 0;
  std::size_t passed_ = 0;
  std::size_t index_ = 0;
  std::size_t offset_ = 0;
};

/// Arrays that are being filled, and that nobody else can see yet.
class Upload {
 public:
  /// Checks the names and allocates all the memory.
  Upload(Machine& machine, std::vector<ArraySpec> arrays, UploadOptions options);

  /// Takes the next bytes, and waits until they are on the device.
  void write(std::span<const std::byte> bytes);

  /// Refuses an upload that lacks bytes, and returns the names that it needs.
  Claims check_complete() const;

  /// Makes the arrays visible. The caller holds the claims.
  Version commit(Store& store) const;

 private:
  Machine* machine_;
  std::vector<ArraySpec> specs_;
  UploadOptions options_;
  ArrayCursor cursor_;
};

/// Arrays as they were at one moment. Later writes go to other buffers.
class Download {
 public:
  /// Opens an array or a group, which the caller holds a lock on.
  static Download open(Machine& machine, Transaction& transaction, const std::string& name);

  const std::vector<ArrayInfo>& arrays() const { return infos_; }
  std::size_t remaining() const { return cursor_.remaining(); }

  /// Fills `bytes`, which must be no larger than what remains, with the next bytes.
  void read(std::span<std::byte> bytes);

 private:
  Download(Machine& machine, std::vector<ArrayInfo> infos, std::vector<DeviceArray> arrays);

  Machine* machine_;
  std::vector<ArrayInfo> infos_;
  ArrayCursor cursor_;
};

}  // namespace tensorhold
