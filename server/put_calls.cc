// Put, whose own stream has the data, and OpenPut, whose data comes in stripes.
#include <optional>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "proto/parcel.h"
#include "proto/wire.h"
#include "server/calls.h"
#include "server/reading_call.h"

namespace tensorhold {
namespace {

/// Declarations take memory that no device's limit counts.
constexpr std::size_t kMaxArrays = 1'000'000;

Error upload_cancelled() { return {ErrorCode::kCancelled, "the upload was cancelled"}; }

/// What both calls do: collect declarations, wait for memory, and publish.
class PublishingCall : public ReadingCall {
 public:
  using ReadingCall::ReadingCall;

 protected:
  /// Makes room for a message beside what earlier ones have declared, and returns its weight.
  template <class Message>
  std::size_t make_room(grpc::ByteBuffer& message) {
    const std::size_t weight = weigh(message, *Message::descriptor());
    // Once it has its memory it must get through, since others may wait for that.
    if (!upload_) hold_bytes(declared_bytes_ + weight);
    return weight;
  }

  template <class Message>
  void declare(const Message& message, std::size_t weight) {
    if (message.has_options() || !message.arrays().empty()) declared_bytes_ += weight;
    if (message.has_options()) {
      if (!is_first_message_) reject("options may come only in the first message of an upload");
      options_ = wire::decode(message.options());
      permit().confine(options_.request_id);
    }
    is_first_message_ = false;
    for (const v1::ArraySpec& spec : message.arrays()) {
      if (upload_) reject("arrays must be declared before the data of an upload begins");
      if (specs_.size() == kMaxArrays) {
        fail(ErrorCode::kResourceExhausted, "an upload may declare at most {} arrays", kMaxArrays);
      }
      specs_.push_back(wire::decode(spec));
    }
  }

  /// Calls `step` once the declared arrays have their memory, unless the upload has happened
  /// already. Until then nothing more is read.
  template <class Step>
  void admit(Step step) {
    Engine& engine = backend().engine;
    upload_ =
        std::make_unique<Upload>(engine.declare_upload(std::move(specs_), std::move(options_)));
    permit().check(upload_->claims());
    if (const std::optional<Version> earlier = engine.recall(*upload_))
      return conclude_with(*earlier);
    engine.admit(*upload_, cancellation(), then<void>([this, step] {
      hold_bytes(declared_bytes_);
      on_eviction_.emplace(upload_->cargo()->eviction(), [this] {
        interrupt(
            {ErrorCode::kUnavailable, "the upload stalled while others waited for its memory"});
      });
      step(upload_->cargo());
    }));
  }

  void publish() {
    after(backend().engine.finish_upload(std::move(*upload_), cancellation()),
          [this](Version version) { conclude_with(version); });
  }

  /// Finishes the call.
  virtual void conclude_with(Version version) = 0;

  void release() override { upload_.reset(); }

 private:
  bool is_first_message_ = true;
  std::size_t declared_bytes_ = 0;
  PutOptions options_;
  std::vector<ArraySpec> specs_;
  std::unique_ptr<Upload> upload_;
  std::optional<StopCallback> on_eviction_;
  StopCallback on_failure_{backend().engine.watchdog().trip(), [this] {
                             cancel();
                             interrupt(backend().stop_reason());
                           }};
};

class PutCall final : public PublishingCall {
 public:
  using PublishingCall::PublishingCall;

  void on_written(bool ok) override {
    if (!ok || exchange().is_cancelled()) return finish(upload_cancelled());
    offload([this] {
      with_stripe([this] {
        stripe_->finish();
        publish();
      });
    });
  }

 private:
  void take(grpc::ByteBuffer& message) override {
    offload([this, &message] {
      const std::size_t weight = make_room<v1::PutRequest>(message);
      parcel_ = std::make_unique<wire::Parcel<v1::PutRequest>>(message);
      declare(parcel_->fields(), weight - parcel_->data().size());
      if (parcel_->data().size() == 0) return proceed();
      with_stripe([this] {
        read_ahead();
        stripe_->write(parcel_->data());
        backend().engine.activity().record_bytes(DataPath::kGrpcPut, parcel_->data().size());
        parcel_.reset();
        proceed();
      });
    });
  }

  /// Only a stream that the client has closed may publish, and on any other this fails.
  void take_end() override { exchange().write_headers(); }

  template <class Step>
  void with_stripe(Step step) {
    if (stripe_) return step();
    admit([this, step](const std::shared_ptr<Cargo>& cargo) {
      stripe_ = std::make_unique<Stripe>(cargo);
      step();
    });
  }

  void conclude_with(Version version) override {
    v1::PutResponse response;
    response.set_version(version);
    respond(response);
  }

  std::unique_ptr<wire::Parcel<v1::PutRequest>> parcel_;
  std::unique_ptr<Stripe> stripe_;
};

class OpenPutCall final : public PublishingCall {
 public:
  using PublishingCall::PublishingCall;

  void on_written(bool ok) override { ok ? proceed() : finish(upload_cancelled()); }

 private:
  void take(grpc::ByteBuffer& message) override {
    offload([this, &message] {
      const std::size_t weight = make_room<v1::OpenPutRequest>(message);
      v1::OpenPutRequest request;
      wire::parse(message, request);
      if (request.commit() != (ticket_ != nullptr)) {
        reject("`commit` must be the one message that follows the ticket");
      }
      declare(request, weight);
      if (request.commit()) return publish();
      if (request.more_arrays()) return proceed();
      admit([this](const std::shared_ptr<Cargo>& cargo) { send_ticket(cargo); });
    });
  }

  void take_end() override {
    finish(Error(ErrorCode::kCancelled, "the upload ended without `commit`, and stored nothing"));
  }

  void send_ticket(const std::shared_ptr<Cargo>& cargo) {
    ticket_ = backend().transfers.issue(cargo, permit().holder);
    v1::OpenPutResponse response;
    response.set_ticket(*ticket_);
    exchange().write(wire::serialize(response));
  }

  void conclude_with(Version version) override {
    v1::OpenPutResponse response;
    response.set_version(version);
    respond(response);
  }

  void release() override {
    ticket_.reset();
    PublishingCall::release();
  }

  Tickets<Cargo>::Ticket ticket_;
};

}  // namespace

void start_put(Opening opening) { start_call<PutCall>(std::move(opening)); }

void start_open_put(Opening opening) { start_call<OpenPutCall>(std::move(opening)); }

}  // namespace tensorhold
