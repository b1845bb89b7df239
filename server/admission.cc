#include "server/admission.h"

#include <thread>
#include <utility>

#include "server/tickets.h"

namespace tensorhold {

Admission Gate::admit(std::string_view authorization, Method method, std::size_t request_bytes) {
  std::shared_ptr<const Permit> permit = tokens_.authenticate(authorization);
  Quota::Share presence(present_, 1);
  if (is_closed_) throw server_stopping();

  const bool is_stripe = moves_stripe(method);
  const bool mostly_waits = method == Method::kWait || method == Method::kOpenSession ||
                            method == Method::kOpenSharedMemory || method == Method::kPipeline ||
                            method == Method::kOpenCluster;
  Quota& places = is_stripe ? stripes_ : calls_;
  return {method, Quota::Share(is_stripe ? stripe_bytes_ : bytes_, request_bytes),
          std::move(presence), std::move(permit), Quota::Share(mostly_waits ? waits_ : places, 1)};
}

void Gate::close(std::chrono::system_clock::time_point deadline) {
  is_closed_ = true;
  while (present_.taken() > 0 && std::chrono::system_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace tensorhold
