#include "server/health.h"

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "engine/core/fail.h"
#include "health.grpc.pb.h"
#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/raw_service.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"

namespace tensorhold {
namespace {

namespace health = grpc::health::v1;
using Report = health::HealthCheckResponse;

class HealthCall final : public Reactor {
 public:
  HealthCall(Exchange& exchange, std::stop_token not_serving)
      : exchange_(exchange), not_serving_(std::move(not_serving)) {}

  void open(bool is_watch) {
    try {
      grpc::ByteBuffer bytes = exchange_.request();
      if (bytes.Length() > kMaxHealthRequestBytes) {
        fail(ErrorCode::kResourceExhausted, "a health check of {} bytes passes the limit of {}",
             bytes.Length(), kMaxHealthRequestBytes);
      }
      health::HealthCheckRequest request;
      wire::parse(bytes, request);
      is_known_ = request.service().empty() ||
                  request.service() == v1::TensorholdService::service_full_name();
      if (is_watch) return watch();
      if (!is_known_) fail(ErrorCode::kNotFound, "the server has no such service");
      exchange_.finish_with(encode(status()));
    } catch (const std::exception& exception) {
      exchange_.finish(wire::encode(to_error(exception)));
    }
  }

  void on_written(bool /*ok*/) override {
    update([this] { is_idle_ = true; });
  }

  void on_cancel() override {
    update([this] { is_cancelled_ = true; });
  }

 private:
  static grpc::ByteBuffer encode(Report::ServingStatus status) {
    Report report;
    report.set_status(status);
    return wire::serialize(report);
  }

  Report::ServingStatus status() const {
    if (!is_known_) return Report::SERVICE_UNKNOWN;
    return not_serving_.stop_requested() ? Report::NOT_SERVING : Report::SERVING;
  }

  void watch() {
    on_stop_.emplace(not_serving_, [this] { update([] {}); });
    update([this] { is_idle_ = true; });
  }

  /// Takes the step of a watch that is due after a change, if any is.
  void update(const std::function<void()>& change) {
    std::unique_lock lock(mutex_);
    change();
    const Report::ServingStatus now = status();
    if (!is_idle_ || (!is_cancelled_ && now == sent_)) return;
    is_idle_ = false;
    sent_ = now;
    const bool ends = is_cancelled_;
    lock.unlock();
    ends ? exchange_.finish(grpc::Status::CANCELLED) : exchange_.write(encode(now));
  }

  Exchange& exchange_;
  std::stop_token not_serving_;
  bool is_known_ = false;

  std::mutex mutex_;
  /// Only a watch ever is: while it has not ended, and has no write under way.
  bool is_idle_ = false;
  bool is_cancelled_ = false;
  Report::ServingStatus sent_ = Report::UNKNOWN;

  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

std::unique_ptr<RawService> make_health_service(std::stop_token not_serving) {
  return std::make_unique<RawServiceOf<health::Health>>(
      [not_serving = std::move(not_serving)](const std::string& method) {
        return [not_serving, is_watch = method == "Watch"](Exchange& exchange) {
          exchange.make_reactor<HealthCall>(exchange, not_serving).open(is_watch);
        };
      });
}

void check_health(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  health::Health::Stub stub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
  Report report;
  if (const grpc::Status status = stub.Check(&context, {}, &report); !status.ok())
    fail(ErrorCode::kUnavailable, "{} does not answer: {}", address, status.error_message());
  if (report.status() != Report::SERVING)
    fail(ErrorCode::kUnavailable, "{} says NOT_SERVING", address);
}

}  // namespace tensorhold
