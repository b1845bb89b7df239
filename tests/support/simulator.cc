#include "tests/support/simulator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <variant>

#include "engine/core/fail.h"
#include "engine/cpu/host.h"
#include "engine/device/footprint.h"
#include "tests/support/simulated_memory.h"

namespace tensorhold::testing {
namespace {

using Flag = std::shared_ptr<bool>;

struct Raise {
  Flag flag;
};

struct Await {
  Flag flag;
};

struct Launch {
  Command command;
  std::byte* scratch;
};

using Item = std::variant<Launch, Raise, Await>;

struct Queue {
  int gpu;
  std::deque<Item> items{};
  bool has_failed = false;
};

/// Counts down to a fault, which strikes once.
class Fuse {
 public:
  void arm(std::size_t count) { left_ = count; }
  bool disarm() { return std::exchange(left_, std::nullopt).has_value(); }
  bool strikes() { return left_ && (*left_)-- == 0 && disarm(); }

 private:
  std::optional<std::size_t> left_;
};

}  // namespace

/// The state of all the GPUs. Whoever calls a method holds `mutex`.
class Simulator::World {
 public:
  explicit World(SimulatorOptions given) : options(std::move(given)), random_(options.seed) {}

  void push(Queue& queue, Item item) {
    if (pauses_next && std::holds_alternative<Launch>(item)) {
      pauses_next = false;
      paused = &queue;
      changed.notify_all();
    }
    queue.items.push_back(std::move(item));
    // Work that runs too early is as telling as work that runs too late.
    while (random_() % 4 == 0 && step()) {
    }
  }

  template <class Done>
  void run_until(std::unique_lock<std::mutex>& lock, const Done& done) {
    while (!done()) {
      if (!step()) changed.wait(lock);
    }
  }

  void pass_point() {
    if (stop_fuse.strikes()) stop_source.request_stop();
  }

  std::size_t prepare(const Command& command) const { return host_->prepare(command); }

  const SimulatorOptions options;
  std::mutex mutex;
  std::condition_variable changed;
  SimulatedMemory memory;
  std::list<Queue> queues;
  std::set<std::pair<int, int>> grants;
  bool pauses_next = false;
  const Queue* paused = nullptr;
  Fuse command_fuse;
  Fuse allocation_fuse;
  Fuse stop_fuse;
  std::stop_source stop_source;
  std::set<int> broken_gpus;
  std::size_t commands_run = 0;

 private:
  /// Takes the next item of a random queue; false if none can move.
  bool step() {
    std::vector<Queue*> ready;
    for (Queue& queue : queues) {
      if (queue.items.empty() || &queue == paused) continue;
      const auto* await = std::get_if<Await>(&queue.items.front());
      if (await == nullptr || *await->flag) ready.push_back(&queue);
    }
    if (ready.empty()) return false;

    Queue& queue = *ready[random_() % ready.size()];
    if (const auto* raise = std::get_if<Raise>(&queue.items.front())) *raise->flag = true;
    if (const auto* launch = std::get_if<Launch>(&queue.items.front())) {
      pass_point();
      queue.has_failed =
          queue.has_failed || broken_gpus.contains(queue.gpu) || command_fuse.strikes();
      if (!queue.has_failed) run(queue.gpu, *launch);
    }
    queue.items.pop_front();
    changed.notify_all();
    return true;
  }

  void run(int gpu, const Launch& launch) {
    ++commands_run;
    std::set<const SimulatedMemory::Allocation*> blocks;
    std::vector<std::pair<Access, Wire>> spoiled;
    std::vector<Access> accesses = footprint_of(launch.command);
    if (const std::size_t size = prepare(launch.command); size > 0)
      accesses.push_back({launch.scratch, size, true});
    for (const Access& access : accesses) {
      const auto* block = memory.find(access.data, access.size);
      ASSERT_NE(block, nullptr) << "a command touches memory that is not a live block's";
      blocks.insert(block);
      if (block->owner == gpu || block->owner == SimulatedMemory::kStaging) continue;
      ASSERT_TRUE(grants.contains({gpu, block->owner})) << "a peer's memory was not granted";
      const Wire wire = options.wire(gpu, block->owner);
      if (wire == (access.is_write ? Wire::kDropsWrites : Wire::kReadsZeros)) {
        spoiled.emplace_back(access, wire);
      }
    }
    for (const auto* block : blocks) block->toggle();
    run_over_wires(launch, spoiled);
    for (const auto* block : blocks) block->toggle();
  }

  void run_over_wires(const Launch& launch, const std::vector<std::pair<Access, Wire>>& spoiled) {
    std::vector<std::pair<std::byte*, std::vector<std::byte>>> originals;
    for (const auto& [access, wire] : spoiled) {
      auto* data = const_cast<std::byte*>(access.data);
      originals.emplace_back(data, std::vector(data, data + access.size));
      if (wire == Wire::kReadsZeros) std::fill_n(data, access.size, std::byte{0});
    }
    kernels_->enqueue(launch.command, launch.scratch);
    for (const auto& [data, bytes] : originals) std::ranges::copy(bytes, data);
  }

  std::minstd_rand random_;
  std::unique_ptr<Device> host_ = cpu::open_host({.threads = 1});
  std::unique_ptr<Stream> kernels_ = host_->create_stream();
};

namespace {

using World = Simulator::World;

class SimulatedSource final : public StagingSource {
 public:
  SimulatedSource(std::shared_ptr<World> world, int owner)
      : world_(std::move(world)), owner_(owner) {}

  std::byte* allocate(std::size_t size) override {
    const std::scoped_lock lock(world_->mutex);
    world_->pass_point();
    if (world_->allocation_fuse.strikes()) fail(ErrorCode::kUnavailable, "an injected fault");
    return world_->memory.allocate(owner_, size);
  }

  void release(std::byte* data, std::size_t /*size*/) noexcept override {
    const std::scoped_lock lock(world_->mutex);
    world_->memory.release(data);
  }

  std::shared_ptr<void> pin(std::span<std::byte> memory) override {
    if (!world_->options.can_pin) return nullptr;
    const std::scoped_lock lock(world_->mutex);
    world_->memory.pin(memory);
    return {memory.data(), [world = world_](const std::byte* data) {
              const std::scoped_lock unpinning(world->mutex);
              world->memory.unpin(data);
            }};
  }

 private:
  std::shared_ptr<World> world_;
  int owner_;
};

class SimulatedEvent final : public Event {
 public:
  explicit SimulatedEvent(World& world) : world_(world) {}

  void synchronize() const override {
    std::unique_lock lock(world_.mutex);
    world_.run_until(lock, [this] { return *flag; });
  }

  const Flag flag = std::make_shared<bool>(false);

 private:
  World& world_;
};

class SimulatedStream final : public Stream {
 public:
  SimulatedStream(World& world, int gpu) : world_(world) {
    const std::scoped_lock lock(world_.mutex);
    if (world_.broken_gpus.contains(gpu)) fail(ErrorCode::kUnavailable, "an injected failure");
    queue_ = world_.queues.insert(world_.queues.end(), Queue{gpu});
  }

  ~SimulatedStream() override {
    const std::scoped_lock lock(world_.mutex);
    EXPECT_TRUE(queue_->items.empty()) << "a stream was destroyed with work in it";
    world_.queues.erase(queue_);
  }

  void enqueue(const Command& command, std::byte* scratch) override {
    push(Launch{command, scratch});
  }

  std::unique_ptr<Event> record() override {
    auto event = std::make_unique<SimulatedEvent>(world_);
    push(Raise{event->flag});
    return event;
  }

  void wait(const Event& event) override {
    const auto* own = dynamic_cast<const SimulatedEvent*>(&event);
    if (own == nullptr) return event.synchronize();
    push(Await{own->flag});
  }

  void synchronize() override {
    std::unique_lock lock(world_.mutex);
    world_.run_until(lock, [this] { return queue_->items.empty(); });
    if (queue_->has_failed) fail(ErrorCode::kUnavailable, "an injected fault");
  }

 private:
  void push(Item item) {
    const std::scoped_lock lock(world_.mutex);
    world_.push(*queue_, std::move(item));
  }

  World& world_;
  std::list<Queue>::iterator queue_;
};

class SimulatedGpu final : public Device {
 public:
  // With no cache, a freed block stops being live at once.
  SimulatedGpu(const std::shared_ptr<World>& world, int index)
      : world_(world),
        index_(index),
        memory_(name(), std::make_unique<SimulatedSource>(world, index),
                {.total = world->options.memory_limit, .cached = 0}) {}

  std::string name() const override { return fmt::format("sim:{}", index_); }
  std::string description() const override { return "simulated"; }
  MemoryPool& memory() override { return memory_; }

  std::unique_ptr<Stream> create_stream() override {
    return std::make_unique<SimulatedStream>(*world_, index_);
  }

  std::size_t prepare(const Command& command) override { return world_->prepare(command); }

  bool connect(Device& peer) override {
    const int holder = dynamic_cast<SimulatedGpu&>(peer).index_;
    if (world_->options.wire(index_, holder) == Wire::kNone) return false;
    const std::scoped_lock lock(world_->mutex);
    world_->grants.emplace(index_, holder);
    return true;
  }

 private:
  std::shared_ptr<World> world_;
  int index_;
  MemoryPool memory_;
};

}  // namespace

Simulator::Simulator(SimulatorOptions options)
    : world_(std::make_shared<World>(std::move(options))) {}

Gpus Simulator::open_gpus() const {
  Gpus gpus;
  for (int index = 0; index < world_->options.gpu_count; ++index) {
    gpus.devices.push_back(std::make_unique<SimulatedGpu>(world_, index));
  }
  gpus.staging = std::make_unique<SimulatedSource>(world_, SimulatedMemory::kStaging);
  return gpus;
}

void Simulator::pause_next_command() const {
  const std::scoped_lock lock(world_->mutex);
  world_->pauses_next = true;
}

void Simulator::wait_until_paused() const {
  std::unique_lock lock(world_->mutex);
  world_->changed.wait(lock, [this] { return world_->paused != nullptr; });
}

void Simulator::resume() const {
  const std::scoped_lock lock(world_->mutex);
  world_->paused = nullptr;
  world_->changed.notify_all();
}

void Simulator::fail_command_after(std::size_t count) const {
  const std::scoped_lock lock(world_->mutex);
  world_->command_fuse.arm(count);
}

void Simulator::fail_allocation_after(std::size_t count) const {
  const std::scoped_lock lock(world_->mutex);
  world_->allocation_fuse.arm(count);
}

void Simulator::stop_after(std::size_t count, std::stop_source source) const {
  const std::scoped_lock lock(world_->mutex);
  world_->stop_fuse.arm(count);
  world_->stop_source = std::move(source);
}

void Simulator::break_gpu(int index) const {
  const std::scoped_lock lock(world_->mutex);
  world_->broken_gpus.insert(index);
}

bool Simulator::cancel_faults() const {
  const std::scoped_lock lock(world_->mutex);
  bool was_armed = false;
  for (Fuse* fuse : {&world_->command_fuse, &world_->allocation_fuse, &world_->stop_fuse}) {
    was_armed = fuse->disarm() || was_armed;
  }
  return was_armed;
}

std::size_t Simulator::commands_run() const {
  const std::scoped_lock lock(world_->mutex);
  return world_->commands_run;
}

}  // namespace tensorhold::testing
