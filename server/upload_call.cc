#include <optional>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "proto/wire.h"
#include "server/transfer_calls.h"

namespace tensorhold {
namespace {

/// Declarations take memory that no device's limit counts.
constexpr std::size_t kMaxArrays = 1'000'000;

class UploadCall final : public Call<grpc::ServerReadReactor<v1::UploadRequest>> {
 public:
  UploadCall(Backend& backend, grpc::CallbackServerContext& context, v1::UploadResponse& response)
      : Call(backend, Method::kUpload), context_(context), response_(response) {
    StartRead(&message_);
  }

  void OnReadDone(bool ok) override {
    offload([this, ok] { ok ? take_message() : publish(); });
  }

 private:
  void take_message() {
    if (message_.has_options()) {
      if (!is_first_message_) reject("options may come only in the first message of an upload");
      options_ = wire::decode(message_.options());
    }
    is_first_message_ = false;

    for (const v1::ArraySpec& spec : message_.arrays()) {
      if (upload_) reject("arrays must be declared before the data of an upload begins");
      if (specs_.size() == kMaxArrays) {
        fail(ErrorCode::kResourceExhausted, "an upload may declare at most {} arrays", kMaxArrays);
      }
      specs_.push_back(wire::decode(spec));
    }
    if (!message_.data().empty()) {
      upload().write(wire::bytes_of(message_.data()));
      backend().metrics.record_upload(message_.data().size());
    }
    StartRead(&message_);
  }

  /// The stream also ends when the client cancels, and at a message that is malformed or too large.
  /// So the end alone proves nothing, and the engine counts the bytes.
  void publish() {
    if (context_.IsCancelled()) fail(ErrorCode::kCancelled, "the upload was cancelled");
    if (is_first_message_) reject("the upload has no well-formed message");
    after(backend().engine.finish_upload(std::move(upload()), cancellation()),
          [this](Version version) {
            response_.set_version(version);
            finish();
          });
  }

  Upload& upload() {
    if (!upload_) upload_ = backend().engine.begin_upload(std::move(specs_), std::move(options_));
    return *upload_;
  }

  void release() override { upload_.reset(); }

  grpc::CallbackServerContext& context_;
  v1::UploadResponse& response_;
  v1::UploadRequest message_;
  bool is_first_message_ = true;
  UploadOptions options_;
  std::vector<ArraySpec> specs_;
  std::optional<Upload> upload_;
};

}  // namespace

grpc::ServerReadReactor<v1::UploadRequest>* start_upload(Backend& backend,
                                                         grpc::CallbackServerContext& context,
                                                         v1::UploadResponse& response) {
  return new UploadCall(backend, context, response);
}

}  // namespace tensorhold
