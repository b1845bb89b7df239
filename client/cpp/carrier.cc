#include "client/cpp/carrier.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "client/cpp/stripe_reader.h"
#include "client/cpp/striping.h"
#include "engine/core/divide_up.h"
#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// A lane that is quicker than the rest takes more stripes, so a large transfer has several for
/// each.
constexpr std::size_t kMaxStripeBytes = 64 * kMiB;

/// A smaller one is not worth its call and its thread.
constexpr std::size_t kMinStripeBytes = 2 * kMiB;

std::size_t even_stripe_bytes(const Carrier& carrier) {
  const std::size_t chunks = divide_up(carrier.size_bytes(), carrier.lanes() * wire::kChunkBytes);
  return std::clamp(chunks * wire::kChunkBytes, kMinStripeBytes, kMaxStripeBytes);
}

bool overlap(std::vector<Bytes> runs) {
  std::erase_if(runs, [](Bytes run) { return run.empty(); });
  std::ranges::sort(runs, {}, &Bytes::data);
  return std::ranges::adjacent_find(runs, [](Bytes run, Bytes next) {
           return std::less{}(next.data(), run.data() + run.size());
         }) != runs.end();
}

/// If the server no longer has the transfer, or the shared memory, the remedy is to start again. So
/// this throws kUnavailable then.
void retry_if_forgotten(const std::function<void()>& move) {
  try {
    move();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFailedPrecondition) throw;
    throw Error(ErrorCode::kUnavailable, error.what());
  }
}

class GrpcCarrier : public Carrier {
 public:
  using Carrier::Carrier;

  std::size_t stripe_bytes() const override { return even_stripe_bytes(*this); }

  WritableBytes buffer(std::size_t lane) override {
    buffers_.at(lane).resize(kBufferBytes);
    return buffers_.at(lane);
  }

  void write(std::size_t lane, std::size_t offset, const ReadableTape& data) override {
    wire::Lender lender;
    with_call(connection().lane(lane), "WriteStripe", [&](RawCall& call) {
      v1::WriteStripeRequest first;
      *first.mutable_stripe() = describe(offset, data.size());
      if (call.write(wire::serialize(first))) send_data<v1::WriteStripeRequest>(call, lender, data);
      call.read<v1::WriteStripeResponse>();
    });
  }

  void read(std::size_t lane, std::size_t offset, const WritableTape& data) override {
    read_by({connection().lane(lane)}, offset, data, data.size());
  }

  void read_all(const WritableTape& data) override {
    std::vector channels{connection().lane(0)};
    while (channels.size() < lanes() && channels.size() * stripe_bytes() < data.size()) {
      channels.push_back(connection().lane(channels.size()));
    }
    read_by(std::move(channels), 0, data, stripe_bytes());
  }

 private:
  void read_by(std::vector<std::shared_ptr<grpc::Channel>> channels, std::size_t offset,
               const WritableTape& data, std::size_t stripe_bytes) const {
    const StripedRead read{describe(offset, data.size()), stripe_bytes, std::move(channels),
                           deadline(), cancellation()};
    retry_if_forgotten([&] { read_stripes(read, data); });
  }

  std::vector<std::vector<std::byte>> buffers_{lanes()};
};

/// A stripe that can have no express connection takes gRPC's.
class ExpressCarrier final : public GrpcCarrier {
 public:
  using GrpcCarrier::GrpcCarrier;

  void write(std::size_t lane, std::size_t offset, const ReadableTape& data) override {
    const bool has_moved = try_express([&](ExpressLine& line) {
      line.write_stripe(describe(offset, data.size()), data, deadline());
    });
    if (!has_moved) GrpcCarrier::write(lane, offset, data);
  }

  void read(std::size_t lane, std::size_t offset, const WritableTape& data) override {
    const bool has_moved = try_express([&](ExpressLine& line) {
      line.read_stripe(describe(offset, data.size()), data, deadline());
    });
    if (!has_moved) GrpcCarrier::read(lane, offset, data);
  }

  void read_all(const WritableTape& data) override { read_striped(*this, data); }

 private:
  bool try_express(const std::function<void(ExpressLine&)>& use) const {
    bool has_run = false;
    retry_if_forgotten(
        [&] { has_run = connection().express().try_with(deadline(), cancellation(), use); });
    return has_run;
  }
};

/// Data that lies in the user's regions moves straight from or to there, and the rest through the
/// lane's buffer.
class SharedCarrier final : public Carrier {
 public:
  SharedCarrier(Transfer transfer, std::span<const Bytes> memory) : Carrier(std::move(transfer)) {
    // The server would refuse to write the same bytes twice.
    if (is_download() && overlap({memory.begin(), memory.end()})) return;
    for (const Bytes run : memory) {
      const std::shared_ptr<Region> region = connection().regions().find(run);
      if (!region || (!direct_.contains(region->bytes().data()) && !region->is_open())) continue;
      direct_.emplace(region->bytes().data(), region);
      buffered_bytes_ -= run.size();
    }
  }

  /// False if it needs buffers, and cannot have them.
  bool take_buffers(Deadline deadline) {
    if (buffered_bytes_ == 0) return true;
    buffers_ = connection().regions().take_buffers(lanes() * kBufferBytes, deadline);
    return buffers_ != nullptr;
  }

  std::size_t stripe_bytes() const override {
    if (buffered_bytes_ > kBufferBytes) return kBufferBytes;
    return std::max(even_stripe_bytes(*this), kMaxStripeBytes / 2);
  }

  WritableBytes buffer(std::size_t lane) override {
    return buffers_->bytes().subspan(lane * kBufferBytes, kBufferBytes);
  }

  void write(std::size_t lane, std::size_t offset, const ReadableTape& data) override {
    const auto [request, buffered] = plan(lane, offset, data);
    if (buffered.size() > 0) buffered.copy_to(0, buffer(lane).first(buffered.size()));
    copy(request);
  }

  void read(std::size_t lane, std::size_t offset, const WritableTape& data) override {
    const auto [request, buffered] = plan(lane, offset, data);
    copy(request);
    if (buffered.size() > 0)
      buffered.copy_from(0, ReadableTape(buffer(lane).first(buffered.size())));
  }

  void read_all(const WritableTape& data) override { read_striped(*this, data); }

  void finish() override {
    if (buffers_) connection().regions().give_back(std::move(buffers_));
  }

 private:
  /// The request for a stripe, and those of its bytes that must pass through the buffer.
  template <class Byte>
  std::pair<v1::CopyStripeRequest, Tape<Byte>> plan(std::size_t lane, std::size_t offset,
                                                    const Tape<Byte>& data) {
    v1::CopyStripeRequest request;
    *request.mutable_stripe() = describe(offset, data.size());
    Tape<Byte> buffered;
    for (const std::span<Byte> run : data.runs()) {
      if (const Region* region = region_of(run)) {
        add_range(request, *region, run);
      } else {
        add_range(request, *buffers_, buffer(lane).subspan(buffered.size(), run.size()));
        buffered.append(run);
      }
    }
    return {std::move(request), std::move(buffered)};
  }

  static void add_range(v1::CopyStripeRequest& request, const Region& region, Bytes bytes) {
    const auto offset = static_cast<std::size_t>(bytes.data() - region.bytes().data());
    v1::SharedRange* range =
        request.ranges().empty() ? nullptr : &*request.mutable_ranges()->rbegin();
    if (range == nullptr || range->ticket() != region.ticket() ||
        range->offset() + range->size_bytes() != offset) {
      range = request.add_ranges();
      range->set_ticket(region.ticket());
      range->set_offset(offset);
    }
    range->set_size_bytes(range->size_bytes() + bytes.size());
  }

  const Region* region_of(Bytes run) const {
    if (buffers_ && buffers_->holds(run)) return buffers_.get();
    const auto after = direct_.upper_bound(run.data());
    if (after == direct_.begin()) return nullptr;
    const Region& region = *std::prev(after)->second;
    return region.holds(run) ? &region : nullptr;
  }

  void copy(const v1::CopyStripeRequest& request) const {
    with_call(connection().channel(), "CopyStripe", [&](RawCall& call) {
      call.write(wire::serialize(request), true);
      call.read<v1::CopyStripeResponse>();
    });
  }

  /// The open regions that the data lies in, by their addresses.
  std::map<const std::byte*, std::shared_ptr<Region>> direct_;
  std::size_t buffered_bytes_ = size_bytes();
  std::shared_ptr<Region> buffers_;
};

}  // namespace

std::unique_ptr<Carrier> Carrier::choose(Transfer transfer, std::span<const Bytes> memory) {
  transfer.connection.note_contact();
  auto shared = std::make_unique<SharedCarrier>(transfer, memory);
  if (shared->take_buffers(transfer.deadline)) return shared;
  if (transfer.connection.express().is_promising()) {
    return std::make_unique<ExpressCarrier>(std::move(transfer));
  }
  return std::make_unique<GrpcCarrier>(std::move(transfer));
}

v1::Stripe Carrier::describe(std::size_t offset, std::size_t size) const {
  v1::Stripe stripe;
  stripe.set_ticket(transfer_.ticket);
  stripe.set_offset(offset);
  stripe.set_size_bytes(size);
  return stripe;
}

void Carrier::with_call(const std::shared_ptr<grpc::Channel>& channel, std::string_view method,
                        const std::function<void(RawCall&)>& use) const {
  retry_if_forgotten([&] {
    RawCall call(channel, method, deadline(), cancellation());
    use(call);
    call.finish();
  });
}

}  // namespace tensorhold
