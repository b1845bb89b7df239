// A client's end of the memory that it shares with its server.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/cpp/raw_call.h"
#include "engine/core/descriptor.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// Mapped memory, and the call that has the server keep it. Thread-safe.
class Region : Immovable {
 public:
  Region(std::unique_ptr<RawCall> call, std::string ticket, Mapping mapping)
      : call_(std::move(call)), ticket_(std::move(ticket)), mapping_(std::move(mapping)) {}

  const std::string& ticket() const { return ticket_; }
  WritableBytes bytes() const { return mapping_.bytes(); }

  bool holds(Bytes run) const;

  /// Once the server has let go, it is ordinary memory.
  bool is_open();

 private:
  std::mutex mutex_;
  std::unique_ptr<RawCall> call_;
  std::string ticket_;
  Mapping mapping_;
};

/// The regions of one client. Thread-safe.
class Regions : Immovable {
 public:
  Regions(std::shared_ptr<grpc::Channel> channel, bool is_wanted)
      : channel_(std::move(channel)), is_possible_(is_wanted) {}

  /// For the user's arrays. Null if this client cannot share memory with its server.
  std::shared_ptr<Region> allocate(std::size_t size, Deadline deadline);

  /// The user's region that holds all of the bytes, or null.
  std::shared_ptr<Region> find(Bytes bytes) const;

  /// For data on its way, always of one size. Null also if the server has none to spare.
  std::shared_ptr<Region> take_buffers(std::size_t size, Deadline deadline);

  /// Keeps them for the next transfer. After one that has failed the server may still write to
  /// them, so those must be dropped instead.
  void give_back(std::shared_ptr<Region> buffers);

 private:
  std::shared_ptr<Region> open(std::size_t size, bool if_spare, Deadline deadline);

  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> is_possible_;
  mutable std::mutex mutex_;
  /// By their addresses.
  std::map<const std::byte*, std::weak_ptr<Region>> allocated_;
  std::vector<std::shared_ptr<Region>> idle_buffers_;
};

}  // namespace tensorhold
