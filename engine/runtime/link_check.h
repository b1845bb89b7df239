#pragma once

#include "engine/core/server_info.h"
#include "engine/device/device.h"

namespace tensorhold {

/// Connects `worker` to the memory of `holder`, and sends real data both ways, by kernel and by
/// copy. A link can be advertised and still lose data, as it does behind some IOMMUs.
LinkState check_link(Device& worker, Device& holder, MemoryPool& staging);

}  // namespace tensorhold
