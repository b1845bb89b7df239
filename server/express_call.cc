#include "server/express_call.h"

#include "proto/express.h"

namespace tensorhold {

ExpressCall::~ExpressCall() {
  if (is_concluded()) return;
  ExpressConnection::attempt([this] {
    tensorhold::conclude(backend().metrics, method_, start_,
                         Error(ErrorCode::kCancelled, "the connection has ended"));
  });
}

const Permit& ExpressCall::admit() {
  admission_ = std::make_unique<Admission>(
      backend().gate.admit(request().authorization(), method_, request().ByteSizeLong()));
  return *admission_->permit;
}

const Permit& ExpressCall::admit(const std::string& serialized,
                                 google::protobuf::Message& message) {
  const Permit& permit = admit();
  const grpc::Slice slice(serialized.data(), serialized.size(), grpc::Slice::STATIC_SLICE);
  grpc::ByteBuffer bytes(&slice, 1);
  Quota::Share& held = admission_->bytes;
  held.resize(held.count() + weigh(bytes, *message.GetDescriptor()));
  wire::parse(bytes, message);
  return permit;
}

std::stop_token ExpressCall::watch_for_cancellation() const {
  const std::stop_source cancellation;
  connection().stop_at_hang_up(cancellation);
  return cancellation.get_token();
}

void ExpressCall::conclude(const Error& failure) {
  v1::ExpressResponse response;
  *response.mutable_failure() = wire::encode_failure(failure);
  conclude(response);
}

void ExpressCall::conclude(const v1::ExpressResponse& response) {
  response_ = wire::frame(response);
  is_concluded_ = true;
  release();
  if (admission_) admission_->leave();
  tensorhold::conclude(
      backend().metrics, method_, start_,
      response.has_failure() ? std::optional(wire::decode(response.failure())) : std::nullopt);
}

void ExpressCall::respond() {
  connection().queue(std::move(response_));
  connection().after_flush([self = shared_from_this()] { self->opening_.sequel(); });
}

}  // namespace tensorhold
