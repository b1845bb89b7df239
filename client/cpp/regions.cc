#include "client/cpp/regions.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <iterator>
#include <utility>

#include "engine/core/error.h"
#include "proto/handover.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {
namespace {

/// Touching a file that can shrink could kill this process.
bool is_safe_to_map(const Descriptor& file, std::size_t size) {
  struct stat status{};
  const int seals = fcntl(file.number(), F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(file.number(), &status) == 0 &&
         std::cmp_equal(status.st_size, size);
}

}  // namespace

bool Region::holds(Bytes run) const {
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(run.data()) -
                             reinterpret_cast<std::uintptr_t>(bytes().data());
  return ByteRange{offset, run.size()}.lies_within(bytes().size());
}

bool Region::is_open() {
  const std::scoped_lock lock(mutex_);
  return !call_->has_ended();
}

std::shared_ptr<Region> Regions::open(std::size_t size, bool if_spare, Deadline deadline) {
  if (!is_possible_) return nullptr;
  const Descriptor socket =
      wire::connect_to_desk(describe_server(channel_, deadline).shared_memory_socket());
  if (!socket) {
    is_possible_ = false;
    return nullptr;
  }

  v1::OpenSharedMemoryRequest request;
  request.set_size_bytes(size);
  request.set_if_spare(if_spare);
  auto call = std::make_unique<RawCall>(channel_, "OpenSharedMemory");
  call->limit_waits(deadline);
  call->write(wire::serialize(request), true);
  std::string ticket = call->read<v1::OpenSharedMemoryResponse>().ticket();
  if (ticket.empty()) return nullptr;
  const Descriptor file = wire::fetch_file(socket, ticket);
  if (!is_safe_to_map(file, size)) {
    is_possible_ = call->has_ended();  // Otherwise something on this machine forbids it.
    return nullptr;
  }
  return std::make_shared<Region>(std::move(call), std::move(ticket), Mapping(file, size));
}

std::shared_ptr<Region> Regions::allocate(std::size_t size, Deadline deadline) {
  std::shared_ptr<Region> region = open(size, false, deadline);
  const std::scoped_lock lock(mutex_);
  std::erase_if(allocated_, [](const auto& entry) { return entry.second.expired(); });
  if (region) allocated_[region->bytes().data()] = region;
  return region;
}

std::shared_ptr<Region> Regions::find(Bytes bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto after = allocated_.upper_bound(bytes.data());
  if (after == allocated_.begin()) return nullptr;
  const std::shared_ptr<Region> region = std::prev(after)->second.lock();
  return region && region->holds(bytes) ? region : nullptr;
}

std::shared_ptr<Region> Regions::take_buffers(std::size_t size, Deadline deadline) {
  {
    const std::scoped_lock lock(mutex_);
    while (!idle_buffers_.empty()) {
      std::shared_ptr<Region> buffers = std::move(idle_buffers_.back());
      idle_buffers_.pop_back();
      if (buffers->is_open()) return buffers;
    }
  }
  try {
    return open(size, true, deadline);
  } catch (const Error& error) {
    // A server with no room for another holder of memory has none to spare.
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    return nullptr;
  }
}

void Regions::give_back(std::shared_ptr<Region> buffers) {
  const std::scoped_lock lock(mutex_);
  idle_buffers_.push_back(std::move(buffers));
}

}  // namespace tensorhold
