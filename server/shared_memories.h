#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "engine/runtime/engine.h"
#include "proto/handover.h"
#include "server/tickets.h"

namespace tensorhold {

/// The memory that the server shares with clients, and the thread that hands it over. Thread-safe.
class SharedMemories : Immovable {
 public:
  /// It is open for as long as this is held. Letting go may block.
  struct Grant {
    std::shared_ptr<void> spared;
    std::shared_ptr<SharedMemory> memory;
    Tickets<SharedMemory>::Ticket ticket;
  };

  SharedMemories(Engine& engine, bool is_offered);

  /// Empty if none is offered.
  std::string socket_name() const { return desk_ ? desk_->name() : std::string(); }

  /// May block. With `if_spare`, it gives an empty grant rather than take the room of arrays.
  Grant open(std::size_t size, bool if_spare, const std::string& holder);

  std::shared_ptr<SharedMemory> at(const std::string& ticket, const std::string& holder) const {
    return tickets_.at(ticket, holder);
  }

 private:
  std::shared_ptr<void> spare(std::size_t size);
  void hand_over_until(const std::stop_token& stop) const;

  Engine& engine_;
  Tickets<SharedMemory> tickets_;
  std::atomic<std::size_t> spared_bytes_ = 0;
  std::optional<wire::HandoverDesk> desk_;
  std::jthread clerk_;
};

}  // namespace tensorhold
