#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "engine/cluster/council.h"
#include "engine/runtime/name_locks.h"

namespace tensorhold {

/// Returns once every server of a cluster holds its claims, and takes part in no other collective.
///
/// `order` has the ranks in an order of servers that all clusters share. A server waits for its
/// claims only while none after it holds any, so clusters that overlap cannot deadlock.
NameLocks::Lock take_turn(const Council& council, std::span<const std::size_t> order,
                          NameLocks& locks, const std::string& read, const std::string& written);

}  // namespace tensorhold
