// The calls that take more than one step. Each holds one message at a time, so a slow client slows
// only itself.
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

grpc::ServerWriteReactor<v1::ListResponse>* start_list(Backend& backend,
                                                       const v1::ListRequest& request);

grpc::ServerUnaryReactor* start_wait(Backend& backend, const v1::WaitRequest& request,
                                     v1::WaitResponse& response);

grpc::ServerWriteReactor<v1::OpenSessionResponse>* start_session(Backend& backend);

}  // namespace tensorhold
