// The calls of the service. Each gets and gives its messages as bytes, so that none is parsed
// before its caller is admitted. Each holds a few messages at most, and no thread while it waits
// for its client; so a slow client slows only itself.
#pragma once

#include <utility>

#include "server/call.h"

namespace tensorhold {

void start_put(Opening opening);
void start_open_put(Opening opening);
void start_get(Opening opening);

void start_write_stripe(Opening opening);
void start_read_stripe(Opening opening);
void start_copy_stripe(Opening opening);

void start_execute(Opening opening);
void start_pipeline(Opening opening);
void start_delete(Opening opening);

void start_stat(Opening opening);
void start_list(Opening opening);
void start_wait(Opening opening);

void start_session(Opening opening);
void start_shared_memory(Opening opening);

void start_open_cluster(Opening opening);
void start_connect_cluster(Opening opening);
void start_collective(Opening opening);

void start_snapshot(Opening opening);
void start_server_info(Opening opening);
void start_stats(Opening opening);
void start_list_ops(Opening opening);

/// Makes a call, and attempts its `open`, which sees to it that the call finishes.
template <class Call>
void start_call(Opening opening) {
  Exchange& exchange = opening.exchange;
  Call& call = exchange.make_reactor<Call>(std::move(opening));
  call.attempt([&call] { call.open(); });
}

}  // namespace tensorhold
