// Gathering small commands into batches. A model has hundreds of arrays, and most of them take less
// time to compute on than to launch a kernel or wake the host's threads for.
#pragma once

#include <vector>

#include "engine/device/command.h"

namespace tensorhold {

bool is_batchable(const Command& command);

/// Gathers batchable commands that may run in any order.
class Batcher {
 public:
  void add(Command command);

  /// Appends commands that do the same, and leaves this empty.
  void move_to(std::vector<Command>& commands);

 private:
  /// Each is a Batch.
  std::vector<Command> batches_;
};

/// Gives no more commands that, run in order, do what the given batchable ones do.
std::vector<Command> batch_in_order(std::vector<Command> commands);

}  // namespace tensorhold
