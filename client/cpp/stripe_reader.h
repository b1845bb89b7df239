#pragma once

#include <grpcpp/channel.h>

#include <cstddef>
#include <memory>
#include <stop_token>
#include <vector>

#include "client/cpp/raw_call.h"
#include "engine/core/tape.h"
#include "tensorhold/v1/tensorhold.pb.h"

namespace tensorhold {

/// A range of an open download, and how to read it.
struct StripedRead {
  v1::Stripe range;
  /// It is cut into stripes of this size.
  std::size_t stripe_bytes;
  /// One or more. Each carries one stripe at a time.
  std::vector<std::shared_ptr<grpc::Channel>> channels;
  Deadline deadline;
  std::stop_token stop;
};

/// Fills `data` with the range. The first failure cancels the rest, and is thrown once nothing
/// writes to `data` any more.
///
/// It takes a thread for each channel, the caller's among them; but none belongs to a channel. gRPC
/// reads a socket on whichever thread waits, and that thread should copy the message too, while it
/// has the bytes in its cache.
void read_stripes(const StripedRead& read, const WritableTape& data);

}  // namespace tensorhold
