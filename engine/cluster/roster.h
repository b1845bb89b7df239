// What the servers tell each other of their arrays, before any data moves.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/cluster/collective.h"
#include "engine/core/array.h"

namespace tensorhold {

/// The members of a group in order, each named without the group; or one array, with no name.
using Roster = std::vector<ArraySpec>;

std::string encode_roster(const Roster& roster);
Roster decode_roster(std::string_view text);

/// Refuses a roster that does not suit that of the collective's source, whose name is `server`.
void check_alike(const Collective& collective, const Roster& own, const Roster& theirs,
                 std::string_view server);

}  // namespace tensorhold
