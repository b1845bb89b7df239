// The calls of the service. Each gets and gives its messages as bytes, so that none is parsed
// before its caller is admitted. Each holds a few messages at most, and no thread while it waits
// for its client; so a slow client slows only itself.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/call.h"

namespace tensorhold {

using RawUnary = grpc::ServerUnaryReactor;
using RawReader = grpc::ServerReadReactor<grpc::ByteBuffer>;
using RawWriter = grpc::ServerWriteReactor<grpc::ByteBuffer>;
using RawExchange = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

RawReader* start_put(Opening opening);
RawExchange* start_open_put(Opening opening);
RawWriter* start_get(Opening opening);

RawReader* start_write_stripe(Opening opening);
RawWriter* start_read_stripe(Opening opening);
RawUnary* start_copy_stripe(Opening opening);

RawUnary* start_execute(Opening opening);
RawExchange* start_pipeline(Opening opening);
RawUnary* start_delete(Opening opening);

RawUnary* start_stat(Opening opening);
RawWriter* start_list(Opening opening);
RawUnary* start_wait(Opening opening);

RawWriter* start_session(Opening opening);
RawWriter* start_shared_memory(Opening opening);

RawWriter* start_open_cluster(Opening opening);
RawUnary* start_connect_cluster(Opening opening);
RawUnary* start_collective(Opening opening);

RawUnary* start_snapshot(Opening opening);
RawUnary* start_server_info(Opening opening);
RawUnary* start_stats(Opening opening);
RawUnary* start_list_ops(Opening opening);

/// Makes a call, and attempts its `open`, which sees to it that the call finishes.
template <class Call>
Call* start_call(Opening opening) {
  auto* call = new Call(std::move(opening));
  call->attempt([call] { call->open(); });
  return call;
}

}  // namespace tensorhold
