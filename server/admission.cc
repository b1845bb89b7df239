#include "server/admission.h"

#include <string_view>

#include "proto/credentials.h"

namespace tensorhold {

Admission Gate::admit(const grpc::CallbackServerContext& context, Method method) {
  std::string_view authorization;
  if (tokens_.are_required()) {
    const auto& metadata = context.client_metadata();
    if (const auto found = metadata.find(wire::kAuthorization); found != metadata.end())
      authorization = {found->second.data(), found->second.size()};
  }
  const bool only_waits = method == Method::kWait || method == Method::kOpenSession ||
                          method == Method::kOpenSharedMemory;
  return {method, Quota::Share(bytes_), tokens_.authenticate(authorization),
          Quota::Share(only_waits ? waits_ : calls_, 1)};
}

}  // namespace tensorhold
