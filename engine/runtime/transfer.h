// Moving arrays between a client's bytes and devices. Each object is used by one thread at a time,
// must not outlive its engine, and holds no stream or staging memory between calls.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/core/request.h"
#include "engine/runtime/array_cursor.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

class Workspace;

/// Arrays that are being filled, and that nobody else can see yet; and the request that stores
/// them.
class Upload {
 public:
  /// Makes every check that needs no data.
  Upload(Machine& machine, std::vector<ArraySpec> arrays, UploadOptions options);

  const Request& request() const { return request_; }
  const Claims& claims() const { return claims_; }
  Clock::time_point received() const { return received_; }
  Placement placement() const { return placement_; }
  std::size_t size_bytes() const { return size_bytes_; }

  /// Whether its arrays are all temporaries.
  bool is_passing() const { return is_passing_; }

  /// Takes all the memory, which must come before the rest. `pass` is held for as long as that is.
  void allocate(std::shared_ptr<void> pass = nullptr);

  /// Takes the next bytes, and waits until they are on the device.
  void write(std::span<const std::byte> bytes);

  /// Refuses an upload that lacks bytes.
  void check_complete() const;

  /// Gives the arrays their names, for the request's ops.
  void bind(Workspace& workspace) const;

 private:
  Machine* machine_;
  std::vector<ArraySpec> specs_;
  std::string replaced_group_;
  Placement placement_;
  Request request_;
  Claims claims_;
  Clock::time_point received_ = Clock::now();
  std::size_t size_bytes_ = 0;
  bool is_passing_ = false;
  std::shared_ptr<void> pass_;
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
  void read(std::span<std::byte> bytes) { cursor_.read(*machine_, bytes); }

 private:
  Download(Machine& machine, std::vector<ArrayInfo> infos, std::vector<DeviceArray> arrays);

  Machine* machine_;
  std::vector<ArrayInfo> infos_;
  ArrayCursor cursor_;
};

}  // namespace tensorhold
