#include "server/stripes.h"

#include <algorithm>

#include "engine/core/fail.h"

namespace tensorhold {

std::unique_ptr<Stripe> open_stripe(const Backend& backend, const Permit& permit,
                                    const v1::Stripe& stripe) {
  return std::make_unique<Stripe>(backend.transfers.at(stripe.ticket(), permit.holder),
                                  ByteRange{stripe.offset(), stripe.size_bytes()});
}

std::size_t bytes_to_stage(const Backend& backend, const Stripe& stripe) {
  const std::size_t chunks = backend.engine.is_short_of_staging() ? 1 : 4;
  return std::min(stripe.remaining(), chunks * wire::kChunkBytes);
}

SharedCopy::SharedCopy(const Backend& backend, const Permit& permit,
                       const v1::CopyStripeRequest& request)
    : activity_(backend.engine.activity()),
      stripe_(open_stripe(backend, permit, request.stripe())) {
  const bool is_upload = stripe_->direction() == Cargo::Direction::kUpload;
  path_ = is_upload ? DataPath::kSharedPut : DataPath::kSharedGet;
  std::size_t size = 0;
  for (const v1::SharedRange& range : request.ranges()) {
    ranges_.emplace_back(backend.shared_memories.at(range.ticket(), permit.holder),
                         ByteRange{range.offset(), range.size_bytes()}, !is_upload);
    size += range.size_bytes();
  }
  if (size != stripe_->remaining()) {
    reject("the stripe has {} bytes, and its ranges have {}", stripe_->remaining(), size);
  }
}

bool SharedCopy::take_turn(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::kCancelled, "the stripe was cancelled");
  for (std::size_t allowed = kMaxBytesPerTurn; allowed > 0 && !ranges_.empty();) {
    const WritableBytes rest = ranges_.front().bytes().subspan(copied_);
    const std::size_t size = std::min(rest.size(), allowed);
    stripe_->copy(rest.first(size), ranges_.front().is_pinned());
    activity_.record_bytes(path_, size);
    allowed -= size;
    copied_ = size < rest.size() ? copied_ + size : 0;
    if (size == rest.size()) ranges_.pop_front();
  }
  if (!ranges_.empty()) return false;
  stripe_->finish();
  return true;
}

}  // namespace tensorhold
