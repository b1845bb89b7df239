#include <grpcpp/impl/codegen/proto_utils.h>

#include <optional>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

/// Declarations take memory that no device's limit counts.
constexpr std::size_t kMaxArrays = 1'000'000;

using Codec = grpc::SerializationTraits<v1::UploadRequest>;

/// gRPC ends the stream of messages alike when the client closes it, when the client cancels, and
/// at a message that is too large or does not parse. Only the first may publish the arrays.
class UploadCall final : public ServerCall<grpc::ServerReadReactor<grpc::ByteBuffer>> {
 public:
  UploadCall(Backend& backend, grpc::CallbackServerContext& context, grpc::ByteBuffer& response)
      : ServerCall(backend, Method::kUpload), context_(context), response_(response) {
    StartRead(&received_);
  }

  void OnReadDone(bool ok) override {
    if (ok) return offload([this] { take_message(); });
    StartSendInitialMetadata();  // This fails on a call that gRPC has given up.
  }

  void OnSendInitialMetadataDone(bool ok) override {
    if (!ok || context_.IsCancelled()) {
      return finish(Error(ErrorCode::kCancelled, "the upload was cancelled"));
    }
    offload([this] { with_memory([this](Upload& upload) { publish(upload); }); });
  }

 private:
  void take_message() {
    if (!Codec::Deserialize(&received_, &message_).ok()) {
      reject("a message of the upload is malformed, or has a name that is not UTF-8");
    }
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
    if (message_.data().empty()) return StartRead(&received_);
    with_memory([this](Upload& upload) {
      upload.write(wire::bytes_of(message_.data()));
      backend().metrics.record_upload(message_.data().size());
      StartRead(&received_);
    });
  }

  void publish(Upload& upload) {
    after(backend().engine.finish_upload(std::move(upload), cancellation()),
          [this](Version version) { respond(version); });
  }

  /// Calls `step` once the declared arrays have their memory. Until then nothing more is read, so
  /// gRPC's flow control holds the client back.
  template <class Step>
  void with_memory(Step step) {
    if (upload_) return step(*upload_);
    Engine& engine = backend().engine;
    Upload& upload = upload_.emplace(engine.declare_upload(std::move(specs_), std::move(options_)));
    if (const std::optional<Version> earlier = engine.recall(upload)) return respond(*earlier);
    engine.admit(upload, cancellation(), then<void>([step, &upload] { step(upload); }));
  }

  void respond(Version version) {
    v1::UploadResponse response;
    response.set_version(version);
    const grpc::Slice bytes(response.SerializeAsString());
    response_ = grpc::ByteBuffer(&bytes, 1);
    finish();
  }

  void release() override { upload_.reset(); }

  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer& response_;
  grpc::ByteBuffer received_;
  v1::UploadRequest message_;
  bool is_first_message_ = true;
  UploadOptions options_;
  std::vector<ArraySpec> specs_;
  std::optional<Upload> upload_;
};

}  // namespace

grpc::ServerReadReactor<grpc::ByteBuffer>* start_upload(Backend& backend,
                                                        grpc::CallbackServerContext& context,
                                                        grpc::ByteBuffer& response) {
  return new UploadCall(backend, context, response);
}

}  // namespace tensorhold
