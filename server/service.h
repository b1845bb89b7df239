#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace tensorhold {

struct Backend;

/// The implementation of tensorhold.v1.TensorholdService.
std::unique_ptr<grpc::Service> make_service(Backend& backend);

/// Its name, as health checks give it.
const char* service_name();

}  // namespace tensorhold
