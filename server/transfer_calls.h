// The two streaming calls. Each holds one message at a time, so a slow client slows only itself.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/call.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

grpc::ServerReadReactor<grpc::ByteBuffer>* start_upload(Backend& backend,
                                                        grpc::CallbackServerContext& context,
                                                        grpc::ByteBuffer& response);

grpc::ServerWriteReactor<v1::DownloadResponse>* start_download(Backend& backend,
                                                               const v1::DownloadRequest& request);

}  // namespace tensorhold
