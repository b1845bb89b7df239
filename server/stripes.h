// What the calls for stripes do, whichever kind of connection they come on.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <stop_token>

#include "engine/core/byte_size.h"
#include "server/call.h"

namespace tensorhold {

/// A longer turn would keep a mover from other stripes, and a GPU's copy engine from small
/// requests.
inline constexpr std::size_t kMaxBytesPerTurn = 8 * kMiB;

std::unique_ptr<Stripe> open_stripe(const Backend& backend, const Permit& permit,
                                    const v1::Stripe& stripe);

/// How much of a stripe to take through staging memory at once. Each time costs a wait for the
/// device, whatever the size.
std::size_t bytes_to_stage(const Backend& backend, const Stripe& stripe);

/// A stripe on its way through shared memory. Every use of it may block, and so may its end.
class SharedCopy : Immovable {
 public:
  SharedCopy(const Backend& backend, const Permit& permit, const v1::CopyStripeRequest& request);

  /// Copies more, and returns whether that has finished the stripe. Throws after a stop.
  bool take_turn(const std::stop_token& stop);

 private:
  Activity& activity_;
  DataPath path_{};
  std::deque<SharedRange> ranges_;
  std::unique_ptr<Stripe> stripe_;
  /// Of the first range.
  std::size_t copied_ = 0;
};

}  // namespace tensorhold
