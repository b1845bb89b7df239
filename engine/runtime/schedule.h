#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/device/command.h"
#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// What a stream is used for. Each role has its own, so that copies overlap with kernels.
enum class Role : std::uint8_t { kCompute, kCopyOut, kCopyIn };

/// One of the streams that a schedule runs on.
struct Lane {
  DeviceId device;
  Role role = Role::kCompute;

  auto operator<=>(const Lane&) const = default;
};

/// The device work of one request: commands, the order among them, and all the memory they need.
/// Building it touches no stored array, and once it runs, only a device's failure can stop it.
/// Neighbouring commands for one device are gathered into batches.
class Schedule {
 public:
  using StepId = std::size_t;

  explicit Schedule(Machine& machine, Cores cores = Cores::kAll)
      : machine_(machine), cores_(cores) {}

  Machine& machine() const { return machine_; }

  /// Adds a command that runs after the earlier ones of its lane, and after those in `after`.
  StepId add(Lane lane, Command command, std::span<const StepId> after = {});

  /// Orders everything added from now on after everything added so far.
  void barrier();

  /// Adds a command that computes after everything added so far.
  void append(DeviceId worker, Command command);

  /// Where the host will find a few bytes of a device's memory, as they are after everything added
  /// so far, once that has run. They stay there until more is run.
  const std::byte* read_back(DeviceId device, const std::byte* data, std::size_t size);

  /// Staging memory of at least `size` bytes. A slot is the same memory on both sides of a barrier.
  std::byte* staging_slot(std::size_t slot, std::size_t size);

  /// Keeps a buffer alive until the commands have finished.
  void retain(std::shared_ptr<Buffer> buffer);

  /// Notes that commands write over a buffer whose value the store still needs if they fail.
  void overwrite(std::shared_ptr<Buffer> buffer);

  /// Whether the failure of one GPU could leave an overwritten buffer on another device half done.
  bool endangers_other_devices() const;

  /// Whether the commands so far can run before the plan is complete.
  bool can_start() const { return overwritten_.empty(); }

  /// Sets them going, and does not wait.
  void start();

  /// Runs the commands and waits for them. If that throws, overwritten buffers are marked damaged.
  void run();

  /// The same, in the midst of planning; so it must be able to start.
  void run_so_far();

 private:
  struct Step {
    Lane lane;
    /// Empty once another step has taken it into a batch.
    std::optional<Command> command;
    /// Steps of other lanes only.
    std::vector<StepId> after;
    bool is_awaited = false;
  };

  struct Slot {
    std::byte* data = nullptr;
    std::size_t size = 0;
  };

  void reserve_scratch(Lane lane, const Command& command);
  void check_can_start() const;
  void get_ready();
  void batch(std::span<Step> steps);
  void issue();

  Machine& machine_;
  Cores cores_;
  std::vector<Step> steps_;
  /// How many of them the streams have been given.
  std::size_t issued_ = 0;
  /// The latest step of each lane since the latest barrier.
  std::map<Lane, StepId> tails_;
  /// The tails at that barrier.
  std::vector<StepId> frontier_;
  std::vector<Slot> slots_;
  /// What is left of the staging memory for reading back.
  std::span<std::byte> mailbox_;
  /// Staging memory, and working memory that was outgrown while in use.
  std::vector<Block> blocks_;
  /// The working memory of each lane, which its commands use in turn.
  std::map<Lane, Block> scratch_;
  std::vector<std::shared_ptr<Buffer>> retained_;
  std::vector<std::shared_ptr<Buffer>> overwritten_;
  std::map<StepId, std::unique_ptr<Event>> events_;
  /// Last, so that their work ends before any memory goes.
  std::map<Lane, StreamPool::Lease> streams_;
};

}  // namespace tensorhold
