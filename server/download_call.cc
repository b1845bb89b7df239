#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "proto/wire.h"
#include "server/calls.h"

namespace tensorhold {
namespace {

class DownloadCall final : public ServerCall<grpc::ServerWriteReactor<v1::DownloadResponse>> {
 public:
  explicit DownloadCall(Backend& backend) : ServerCall(backend, Method::kDownload) {}

  void open(Query query) {
    after(backend().engine.download(std::move(query)), [this](Download opened) {
      download_ = std::make_unique<Download>(std::move(opened));
      unlisted_ = download_->arrays();
      send_next();
    });
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return finish(Error(ErrorCode::kCancelled, "the download was cancelled"));
    if (!download_) return finish();
    offload([this] { send_next(); });
  }

 private:
  void send_next() {
    message_.clear_arrays();
    const std::size_t listed = std::min(unlisted_.size(), wire::kArraysPerMessage);
    wire::encode_all(unlisted_.first(listed), message_.mutable_arrays());
    unlisted_ = unlisted_.subspan(listed);

    if (unlisted_.empty()) {
      std::string& data = *message_.mutable_data();
      data.resize(std::min(download_->remaining(), wire::kChunkBytes));
      download_->read(std::as_writable_bytes(std::span(data)));
      backend().metrics.record_download(data.size());
      if (download_->remaining() == 0) release();
    }
    StartWrite(&message_);
  }

  void release() override { download_.reset(); }

  /// Null once everything has been read.
  std::unique_ptr<Download> download_;
  std::span<const ArrayInfo> unlisted_;
  v1::DownloadResponse message_;
};

}  // namespace

grpc::ServerWriteReactor<v1::DownloadResponse>* start_download(Backend& backend,
                                                               const v1::DownloadRequest& request) {
  auto* call = new DownloadCall(backend);
  call->attempt([&] { call->open(wire::decode(request)); });
  return call;
}

}  // namespace tensorhold
