#pragma once

namespace tensorhold::wire {

/// Comes with the failure of a collective that has changed nothing on that server.
inline constexpr const char* kUnchanged = "tensorhold-unchanged";

}  // namespace tensorhold::wire
