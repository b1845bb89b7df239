// The calls that take more than one step. Each holds a few messages at most, and no thread while it
// waits for its client; so a slow client slows only itself.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/call.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

/// These get and give their messages as bytes.
using RawReader = grpc::ServerReadReactor<grpc::ByteBuffer>;
using RawWriter = grpc::ServerWriteReactor<grpc::ByteBuffer>;
using RawExchange = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

RawReader* start_upload(Backend& backend, grpc::CallbackServerContext& context,
                        grpc::ByteBuffer& response);
RawExchange* start_open_upload(Backend& backend);
RawWriter* start_download(Backend& backend, const grpc::ByteBuffer& request);

RawReader* start_write_stripe(Backend& backend, grpc::ByteBuffer& response);
RawWriter* start_read_stripe(Backend& backend, const grpc::ByteBuffer& request);
grpc::ServerUnaryReactor* start_copy_stripe(Backend& backend, const v1::CopyStripeRequest& request);

RawExchange* start_pipeline(Backend& backend);

grpc::ServerWriteReactor<v1::ListResponse>* start_list(Backend& backend,
                                                       const v1::ListRequest& request);

grpc::ServerUnaryReactor* start_wait(Backend& backend, const v1::WaitRequest& request,
                                     v1::WaitResponse& response);

grpc::ServerWriteReactor<v1::OpenSessionResponse>* start_session(Backend& backend);

grpc::ServerWriteReactor<v1::OpenSharedMemoryResponse>* start_shared_memory(
    Backend& backend, const v1::OpenSharedMemoryRequest& request);

}  // namespace tensorhold
