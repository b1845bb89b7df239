// Upload, whose own stream has the data, and OpenUpload, whose data comes in stripes.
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
template <class Reactor>
class PublishingCall : public ReadingCall<Reactor> {
 public:
  using ReadingCall<Reactor>::ReadingCall;

 protected:
  template <class Message>
  void declare(const Message& message) {
    if (message.has_options()) {
      if (!is_first_message_) reject("options may come only in the first message of an upload");
      options_ = wire::decode(message.options());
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
    Engine& engine = this->backend().engine;
    upload_ =
        std::make_unique<Upload>(engine.declare_upload(std::move(specs_), std::move(options_)));
    if (const std::optional<Version> earlier = engine.recall(*upload_)) return respond(*earlier);
    engine.admit(*upload_, this->cancellation(), this->template then<void>([this, step] {
      on_eviction_.emplace(upload_->cargo()->eviction(), [this] {
        this->interrupt(
            {ErrorCode::kUnavailable, "the upload stalled while others waited for its memory"});
      });
      step(upload_->cargo());
    }));
  }

  void publish() {
    this->after(this->backend().engine.finish_upload(std::move(*upload_), this->cancellation()),
                [this](Version version) { respond(version); });
  }

  /// Finishes the call.
  virtual void respond(Version version) = 0;

  void release() override { upload_.reset(); }

 private:
  bool is_first_message_ = true;
  UploadOptions options_;
  std::vector<ArraySpec> specs_;
  std::unique_ptr<Upload> upload_;
  std::optional<StopCallback> on_eviction_;
};

class UploadCall final : public PublishingCall<RawReader> {
 public:
  UploadCall(Backend& backend, grpc::CallbackServerContext& context, grpc::ByteBuffer& response)
      : PublishingCall(backend, Method::kUpload), context_(context), response_(response) {}

  void OnSendInitialMetadataDone(bool ok) override {
    if (!ok || context_.IsCancelled()) return finish(upload_cancelled());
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
      parcel_ = std::make_unique<wire::Parcel<v1::UploadRequest>>(message);
      declare(parcel_->fields());
      if (parcel_->data().size() == 0) return proceed();
      with_stripe([this] {
        read_ahead();
        stripe_->write(parcel_->data());
        backend().metrics.record_transfer(Transfer::kUpload, parcel_->data().size());
        parcel_.reset();
        proceed();
      });
    });
  }

  /// Only a stream that the client has closed may publish, and on any other this fails.
  void take_end() override { StartSendInitialMetadata(); }

  template <class Step>
  void with_stripe(Step step) {
    if (stripe_) return step();
    admit([this, step](const std::shared_ptr<Cargo>& cargo) {
      stripe_ = std::make_unique<Stripe>(cargo);
      step();
    });
  }

  void respond(Version version) override {
    v1::UploadResponse response;
    response.set_version(version);
    response_ = wire::serialize(response);
    finish();
  }

  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer& response_;
  std::unique_ptr<wire::Parcel<v1::UploadRequest>> parcel_;
  std::unique_ptr<Stripe> stripe_;
};

class OpenUploadCall final : public PublishingCall<RawExchange> {
 public:
  explicit OpenUploadCall(Backend& backend) : PublishingCall(backend, Method::kOpenUpload) {}

  void OnWriteDone(bool ok) override { ok ? proceed() : finish(upload_cancelled()); }

 private:
  void take(grpc::ByteBuffer& message) override {
    offload([this, &message] {
      v1::OpenUploadRequest request;
      wire::parse(message, request);
      if (request.commit() != (ticket_ != nullptr)) {
        reject("`commit` must be the one message that follows the ticket");
      }
      declare(request);
      if (request.commit()) return publish();
      if (request.more_arrays()) return proceed();
      admit([this](const std::shared_ptr<Cargo>& cargo) { send_ticket(cargo); });
    });
  }

  void take_end() override {
    finish(Error(ErrorCode::kCancelled, "the upload ended without `commit`, and stored nothing"));
  }

  void send_ticket(const std::shared_ptr<Cargo>& cargo) {
    ticket_ = backend().transfers.issue(cargo);
    v1::OpenUploadResponse response;
    response.set_ticket(*ticket_);
    reply_ = wire::serialize(response);
    StartWrite(&reply_);
  }

  void respond(Version version) override {
    v1::OpenUploadResponse response;
    response.set_version(version);
    reply_ = wire::serialize(response);
    finish_with(reply_);
  }

  void release() override {
    ticket_.reset();
    PublishingCall::release();
  }

  Tickets<Cargo>::Ticket ticket_;
  grpc::ByteBuffer reply_;
};

}  // namespace

RawReader* start_upload(Backend& backend, grpc::CallbackServerContext& context,
                        grpc::ByteBuffer& response) {
  auto* call = new UploadCall(backend, context, response);
  call->proceed();
  return call;
}

RawExchange* start_open_upload(Backend& backend) {
  auto* call = new OpenUploadCall(backend);
  call->proceed();
  return call;
}

}  // namespace tensorhold
