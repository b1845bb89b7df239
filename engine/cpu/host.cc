#include "engine/cpu/host.h"

#include <fmt/format.h>

#include <variant>

#include "engine/core/allowance.h"
#include "engine/cpu/host_memory.h"
#include "engine/cpu/kernels.h"

namespace tensorhold::cpu {
namespace {

class PassedEvent final : public Event {
 public:
  void synchronize() const override {}
};

/// Finishes each command before it returns, so there is never anything to wait for.
class HostStream final : public Stream {
 public:
  HostStream(Team& everyone, Team& loner, Simd simd)
      : everyone_(everyone), loner_(loner), simd_(simd) {}

  void limit_to(Cores cores) override { team_ = cores == Cores::kOne ? &loner_ : &everyone_; }

  void enqueue(const Command& command, std::byte* scratch) override {
    std::visit([&](const auto& alternative) { run({*team_, simd_, scratch}, alternative); },
               command);
  }
  std::unique_ptr<Event> record() override { return std::make_unique<PassedEvent>(); }
  void wait(const Event& event) override { event.synchronize(); }
  void synchronize() override {}

 private:
  Team& everyone_;
  Team& loner_;
  Team* team_ = &everyone_;
  Simd simd_;
};

class Host final : public Device {
 public:
  explicit Host(const HostOptions& options)
      : team_(options.threads),
        simd_(options.simd),
        memory_(name(), std::make_unique<HostMemory>(),
                {.total = options.memory_limit.value_or(usable_memory() / 5 * 4)}) {}

  std::string name() const override { return "cpu"; }

  std::string description() const override {
    return fmt::format("OpenMP, {} threads, {}", team_.size(), to_string(simd_));
  }

  MemoryPool& memory() override { return memory_; }

  std::unique_ptr<Stream> create_stream() override {
    return std::make_unique<HostStream>(team_, loner_, simd_);
  }

  std::size_t prepare(const Command& command) override {
    return std::visit([this](const auto& alternative) { return scratch_bytes(team_, alternative); },
                      command);
  }

  bool connect(Device& /*peer*/) override { return false; }

 private:
  Team team_;
  /// It works on the calling thread, and needs no more working memory than the other.
  Team loner_{1};
  Simd simd_;
  MemoryPool memory_;
};

}  // namespace

std::unique_ptr<Device> open_host(const HostOptions& options) {
  return std::make_unique<Host>(options);
}

}  // namespace tensorhold::cpu
