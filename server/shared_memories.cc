#include "server/shared_memories.h"

#include <utility>

namespace tensorhold {
namespace {

/// Each is a mapping, of which Linux allows a process 65,530 by default.
constexpr std::size_t kMaxOpen = 16'384;

constexpr std::size_t kShareToSpare = 8;

}  // namespace

SharedMemories::SharedMemories(Engine& engine, bool is_offered)
    : engine_(engine), tickets_("shared memory", kMaxOpen) {
  if (!is_offered) return;
  desk_.emplace();
  clerk_ = std::jthread([this](const std::stop_token& stop) { hand_over_until(stop); });
}

SharedMemories::Grant SharedMemories::open(std::size_t size, bool if_spare,
                                           const std::string& holder) {
  if (!desk_) fail(ErrorCode::kUnimplemented, "this server offers no shared memory");
  Grant grant{if_spare ? spare(size) : nullptr, {}, {}};
  if (if_spare && !grant.spared) return {};
  try {
    grant.memory = engine_.share_memory(size);
    grant.ticket = tickets_.issue(grant.memory, holder);
  } catch (const Error& error) {
    if (if_spare && error.code() == ErrorCode::kResourceExhausted) return {};
    throw;
  }
  return grant;
}

std::shared_ptr<void> SharedMemories::spare(std::size_t size) {
  const MemoryPool& host = engine_.host_memory();
  const std::size_t share = host.limit() / kShareToSpare;
  if (host.room() < 2 * share) return nullptr;
  std::size_t spared = spared_bytes_;
  do {
    if (size > share - spared) return nullptr;
  } while (!spared_bytes_.compare_exchange_weak(spared, spared + size));
  return {this, [size](SharedMemories* self) { self->spared_bytes_ -= size; }};
}

void SharedMemories::hand_over_until(const std::stop_token& stop) const {
  const wire::HandoverDesk& desk = *desk_;  // NOLINT(bugprone-unchecked-optional-access)
  const std::stop_callback on_stop(stop, [&] { desk.close(); });
  while (!stop.stop_requested()) {
    desk.answer_one([this](const std::string& ticket) {
      const std::shared_ptr<SharedMemory> memory = tickets_.find(ticket);
      return memory ? memory->take_file() : Descriptor();
    });
  }
}

}  // namespace tensorhold
