#include "engine/snapshot/checksum.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <new>

namespace tensorhold::snapshot {

void Checksum::Free::operator()(XXH3_state_t* state) const noexcept { XXH3_freeState(state); }

Checksum::Checksum() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Checksum::add(Bytes bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

std::string Checksum::text() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace tensorhold::snapshot
