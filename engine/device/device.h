#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/device/communicator.h"
#include "engine/device/memory_pool.h"
#include "engine/device/stream.h"

namespace tensorhold {

/// Something that holds arrays and computes on them. This is the seam between the runtime and the
/// backends, and the place where tests inject delays and faults. Thread-safe.
class Device : Immovable {
 public:
  virtual ~Device() = default;

  /// What clients call it, such as "cuda:0".
  virtual std::string name() const = 0;

  /// The hardware, in words.
  virtual std::string description() const = 0;

  virtual MemoryPool& memory() = 0;

  virtual std::unique_ptr<Stream> create_stream() = 0;

  /// The working memory that a command needs here. Whatever else it takes to run the command is
  /// made ready now, while a failure still loses nothing.
  virtual std::size_t prepare(const Command& command) = 0;

  /// Lets this device's commands address the memory of `peer`; false if there is no link. True is
  /// only what the hardware claims: the link may still lose data.
  virtual bool connect(Device& peer) = 0;

  /// What joins it to the GPUs of other servers, if anything can.
  virtual Fabric* fabric() { return nullptr; }
};

/// A backend's GPUs, with the memory through which they reach the host and each other.
struct Gpus {
  std::vector<std::unique_ptr<Device>> devices;
  /// Null if there are no devices.
  std::unique_ptr<StagingSource> staging;
};

}  // namespace tensorhold
