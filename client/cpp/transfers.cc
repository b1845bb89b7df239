#include "client/cpp/transfers.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "engine/core/fail.h"

namespace tensorhold {

Version send_upload(Connection::Stub& stub, grpc::ClientContext& context,
                    const v1::UploadOptions& options, std::span<const ArraySpec> arrays,
                    const ByteSource& source) {
  std::size_t total = 0;
  for (const ArraySpec& spec : arrays) total += spec.type.size_bytes();
  v1::UploadResponse response;
  const auto writer = stub.Upload(&context, &response);

  v1::UploadRequest message;
  *message.mutable_options() = options;
  std::size_t sent = 0;
  // A write fails once the server has answered, and Finish then gives the answer.
  for (bool goes_on = true; goes_on;) {
    const std::size_t declared = std::min(arrays.size(), wire::kArraysPerMessage);
    wire::encode_all(arrays.first(declared), message.mutable_arrays());
    arrays = arrays.subspan(declared);
    if (arrays.empty()) {
      std::string& data = *message.mutable_data();
      data.resize(std::min(total - sent, wire::kChunkBytes));
      source(sent, std::as_writable_bytes(std::span(data)));
      sent += data.size();
    }
    goes_on = writer->Write(message) && (!arrays.empty() || sent < total);
    message.clear_options();
    message.clear_arrays();
  }
  writer->WritesDone();
  Connection::check(writer->Finish());
  return response.version();
}

void receive_download(Connection::Stub& stub, grpc::ClientContext& context,
                      const v1::DownloadRequest& request, const Receiver& receive) {
  const auto reader = stub.Download(&context, request);
  v1::DownloadResponse message;
  std::span<const std::byte> unread;
  bool has_ended = false;
  const auto next_message = [&] {
    if (!has_ended && !reader->Read(&message)) {
      has_ended = true;
      Connection::check(reader->Finish());
    }
    if (!has_ended) unread = wire::bytes_of(message.data());
    return !has_ended;
  };

  std::vector<ArrayInfo> arrays;
  while (unread.empty() && next_message()) {
    std::ranges::move(wire::decode_all(message.arrays()), std::back_inserter(arrays));
  }
  if (arrays.empty()) fail(ErrorCode::kInternal, "the server listed no arrays");
  std::size_t left = 0;
  for (const ArrayInfo& info : arrays) left += info.type.size_bytes();

  receive(arrays, [&](std::span<std::byte> buffer) {
    if (buffer.size() > left)
      reject("{} bytes are asked of a download that has {} left", buffer.size(), left);
    left -= buffer.size();
    while (!buffer.empty()) {
      if (unread.empty() && !next_message())
        fail(ErrorCode::kInternal, "the server sent less data than it listed");
      const std::size_t size = std::min(buffer.size(), unread.size());
      std::ranges::copy(unread.first(size), buffer.begin());
      buffer = buffer.subspan(size);
      unread = unread.subspan(size);
    }
  });
  if (left == 0 && (!unread.empty() || next_message())) {
    fail(ErrorCode::kInternal, "the server sent more data than it listed");
  }
}

}  // namespace tensorhold
