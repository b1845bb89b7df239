// One attempt at an upload or a download.
#pragma once

#include <span>

#include "client/cpp/connection.h"

namespace tensorhold {

Version send_upload(Connection::Stub& stub, grpc::ClientContext& context,
                    const v1::UploadOptions& options, std::span<const ArraySpec> arrays,
                    const ByteSource& source);

void receive_download(Connection::Stub& stub, grpc::ClientContext& context,
                      const v1::DownloadRequest& request, const Receiver& receive);

}  // namespace tensorhold
