#pragma once

namespace tensorhold::wire {

/// Comes with a failure of a call of a cluster that has changed nothing on that server.
inline constexpr const char* kUnchanged = "tensorhold-unchanged";

}  // namespace tensorhold::wire
