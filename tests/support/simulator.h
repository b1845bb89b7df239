#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>

#include "engine/core/byte_size.h"
#include "engine/device/device.h"

namespace tensorhold::testing {

/// What a simulated GPU finds when it uses the memory of another.
enum class Wire : std::uint8_t { kSound, kNone, kDropsWrites, kReadsZeros };

struct SimulatorOptions {
  int gpu_count = 1;
  std::size_t memory_limit = 256 * kMiB;
  unsigned seed = 1;
  std::function<Wire(int worker, int holder)> wire = [](int, int) { return Wire::kSound; };
  bool can_pin = true;
};

/// GPUs "sim:0", "sim:1", ... that are as hostile as the Device contract allows. Their streams run
/// late, and in a seeded random order. A command that touches freed memory, or memory that its
/// device was not granted, fails the running test. Thread-safe.
class Simulator {
 public:
  explicit Simulator(SimulatorOptions options);

  Gpus open_gpus() const;

  /// Stops the stream that is given the next command, until `resume`.
  void pause_next_command() const;
  void wait_until_paused() const;
  void resume() const;

  /// Lets `count` more commands run, and makes the one after them fail.
  void fail_command_after(std::size_t count) const;

  /// Lets `count` more allocations succeed, and makes the one after them throw.
  void fail_allocation_after(std::size_t count) const;

  /// Lets `count` more allocations and commands pass, and requests a stop at the one after them.
  void stop_after(std::size_t count, std::stop_source source) const;

  /// Withdraws the faults above, and says whether one was still to come.
  bool cancel_faults() const;

  /// Has a GPU fail for good, as a sticky CUDA error does: it runs nothing more, and makes no
  /// stream.
  void break_gpu(int index) const;

  std::size_t commands_run() const;

  class World;

 private:
  std::shared_ptr<World> world_;
};

}  // namespace tensorhold::testing
