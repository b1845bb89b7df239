#pragma once

namespace tensorhold::wire {

/// Comes with a failure of a call of a cluster that has changed nothing on that server.
inline constexpr const char* kUnchanged = "tensorhold-unchanged";

/// Comes with one that does not merely follow from the failure of another server.
inline constexpr const char* kCause = "tensorhold-cause";

}  // namespace tensorhold::wire
