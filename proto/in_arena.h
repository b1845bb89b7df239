#pragma once

#include <google/protobuf/arena.h>

#include "engine/core/byte_size.h"
#include "engine/core/immovable.h"

namespace tensorhold::wire {

/// A message whose parts share a few blocks of memory, and go all at once.
template <class Message>
class InArena : Immovable {
 public:
  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }

 private:
  static google::protobuf::ArenaOptions options() {
    google::protobuf::ArenaOptions sizes;
    sizes.start_block_size = kKiB;
    sizes.max_block_size = 64 * kKiB;
    return sizes;
  }

  google::protobuf::Arena arena_{options()};
  Message* message_ = static_cast<Message*>(Message::default_instance().New(&arena_));
};

}  // namespace tensorhold::wire
