#pragma once

#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/service_type.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "server/exchange.h"

namespace tensorhold {

/// A service whose calls arrive as exchanges.
class RawService {
 public:
  virtual ~RawService() = default;

  /// What a server must register.
  virtual grpc::Service& as_grpc() = 0;

  /// Takes calls from that server, once it has started.
  virtual void serve(Switchboard& switchboard) = 0;
};

/// The same, for the class that protoc has generated for a service.
template <class Generated>
class RawServiceOf final : public RawService, private Generated::Service {
 public:
  /// Is asked once for each method, and gives what opens its calls.
  using Router = std::function<std::function<void(Exchange&)>(const std::string& method)>;

  explicit RawServiceOf(Router router) : router_(std::move(router)) {
    for (int index = 0; index < descriptor_.method_count(); ++index) this->MarkMethodRaw(index);
  }

  grpc::Service& as_grpc() override { return *this; }

  void serve(Switchboard& switchboard) override {
    for (int index = 0; index < descriptor_.method_count(); ++index) {
      const google::protobuf::MethodDescriptor& method = *descriptor_.method(index);
      const auto ask = [this, &method, &queue = switchboard.queue](
                           grpc::ServerContext& context, grpc::ByteBuffer& request,
                           Exchange::Stream& stream, void* tag) {
        if (method.client_streaming()) {
          this->RequestAsyncBidiStreaming(method.index(), &context, &stream, &queue, &queue, tag);
        } else {
          this->RequestAsyncServerStreaming(method.index(), &context, &request, &stream, &queue,
                                            &queue, tag);
        }
      };
      sources_.push_back({switchboard, ask, router_(std::string(method.name()))});
      // So many that a call which is slow to open holds up no other.
      for (std::size_t i = 0; i < switchboard.pollers.size(); ++i) Exchange::await(sources_.back());
    }
  }

 private:
  const google::protobuf::ServiceDescriptor& descriptor_ =
      *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
          Generated::service_full_name());
  Router router_;
  std::deque<Exchange::Source> sources_;
};

}  // namespace tensorhold
