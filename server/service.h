#pragma once

#include <memory>

#include "server/raw_service.h"

namespace tensorhold {

struct Backend;

/// The implementation of tensorhold.v1.TensorholdService.
std::unique_ptr<RawService> make_service(Backend& backend);

}  // namespace tensorhold
