// The calls of an express connection.
#include <algorithm>
#include <future>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "proto/express.h"
#include "proto/in_arena.h"
#include "server/express_call.h"
#include "server/stripes.h"

namespace tensorhold {
namespace {

class ExpressExecute final : public ExpressCall {
 public:
  explicit ExpressExecute(Opening opening) : ExpressCall(std::move(opening), Method::kExecute) {}

  void open() override {
    if (!attempt([this] { submit(); })) respond();
  }

 private:
  void submit() {
    const wire::InArena<v1::ExecuteRequest> message;
    const Permit& permit = admit(request().execute(), *message);
    submit_for(permit, backend().engine,
               backend().engine.execute(decode_for(permit, *message), watch_for_cancellation()),
               [this, self = shared_from_this()](std::future<Response> result) {
                 ExpressConnection::attempt([&] { answer(result); });
               });
  }

  void answer(std::future<Response>& result) {
    attempt([&] {
      const wire::InArena<v1::ExpressResponse> response;
      wire::encode(result.get(), *(*response).mutable_execute());
      conclude(*response);
    });
    respond();
  }
};

/// A stripe that moves on the connection. That has no deadline of its own, so it is hung up when
/// the transfer ends, lest a stalled client keep its place and its loans.
class ExpressStripe : public ExpressCall {
 public:
  using ExpressCall::ExpressCall;

 protected:
  void take(const v1::Stripe& range) {
    stripe_ = open_stripe(backend(), admit(), range);
    on_transfer_end_.emplace(stripe_->transfer_end(), [this] { connection().socket().hang_up(); });
  }

  Stripe& stripe() const { return *stripe_; }

  void finish() {
    on_transfer_end_.reset();  // The last stripe of a download ends it.
    attempt([this] {
      stripe_->finish();
      conclude(v1::ExpressResponse());
    });
  }

 private:
  void release() override {
    on_transfer_end_.reset();
    stripe_.reset();
  }

  std::unique_ptr<Stripe> stripe_;
  std::optional<StopCallback> on_transfer_end_;
};

/// After a failure it drops the rest of the data, since the client reads only once it has sent all.
class ExpressWrite final : public ExpressStripe {
 public:
  explicit ExpressWrite(Opening opening)
      : ExpressStripe(std::move(opening), Method::kWriteStripe) {}

  void open() override {
    attempt([this] { take(request().write_stripe()); });
    connection().offload(step(&ExpressWrite::take_turn));
  }

 private:
  void take_turn() {
    for (const std::size_t before = unread_; unread_ > 0;) {
      if (before - unread_ >= kMaxBytesPerTurn) {
        return connection().offload(step(&ExpressWrite::take_turn));
      }
      is_concluded() ? drop_some() : store_some();
      if (has_run_dry_) {
        return connection().when_readable(unread_, offloaded(&ExpressWrite::take_turn));
      }
    }
    if (!is_concluded()) finish();
    respond();
  }

  void store_some() {
    has_run_dry_ = false;
    attempt([this] {
      const std::size_t size = stripe().fill(bytes_to_stage(backend(), stripe()),
                                             [this](const auto& to) { return receive(to); });
      backend().engine.activity().record_bytes(DataPath::kExpressPut, size);
    });
  }

  void drop_some() {
    std::vector<std::byte> dropped(std::min(unread_, wire::kChunkBytes));
    receive(WritableTape(dropped));
  }

  std::size_t receive(const WritableTape& to) try {
    const std::size_t size = connection().socket().receive(to);
    unread_ -= size;
    has_run_dry_ = size < to.size();
    return size;
  } catch (const Error& error) {
    throw Error(ErrorCode::kCancelled, error.what());  // It is not the server that is in trouble.
  }

  std::size_t unread_ = request().write_stripe().size_bytes();
  bool has_run_dry_ = false;
};

/// Once its data has begun, it can report a failure only by closing the connection.
class ExpressRead final : public ExpressStripe {
 public:
  explicit ExpressRead(Opening opening) : ExpressStripe(std::move(opening), Method::kReadStripe) {}

  void open() override { connection().offload(step(&ExpressRead::begin)); }

 private:
  void begin() {
    const bool has_begun = attempt([this] {
      take(request().read_stripe());
      std::vector<Loan> first = fetch();
      connection().queue(wire::frame(v1::ExpressResponse()));
      connection().queue(std::move(first));
    });
    has_begun ? take_turn() : respond();
  }

  void take_turn() {
    for (const std::size_t before = stripe().remaining(); connection().flush();) {
      if (stripe().remaining() == 0) {
        finish();
        return respond();
      }
      if (before - stripe().remaining() >= kMaxBytesPerTurn) {
        return connection().offload(step(&ExpressRead::take_turn));
      }
      if (!attempt([this] { connection().queue(fetch()); })) return;
    }
    connection().when_writable(offloaded(&ExpressRead::take_turn));
  }

  std::vector<Loan> fetch() {
    const std::size_t size = bytes_to_stage(backend(), stripe());
    std::vector<Loan> loans = stripe().lend(size);
    backend().engine.activity().record_bytes(DataPath::kExpressGet, size);
    return loans;
  }
};

class ExpressCopy final : public ExpressCall {
 public:
  explicit ExpressCopy(Opening opening) : ExpressCall(std::move(opening), Method::kCopyStripe) {}

  void open() override {
    cancellation_ = watch_for_cancellation();
    connection().offload(step(&ExpressCopy::take_turn));
  }

 private:
  void take_turn() {
    attempt([this] {
      if (!copy_) begin();
      if (copy_->take_turn(cancellation_)) conclude(v1::ExpressResponse());
    });
    is_concluded() ? respond() : connection().offload(step(&ExpressCopy::take_turn));
  }

  void begin() {
    v1::CopyStripeRequest message;
    const Permit& permit = admit(request().copy_stripe(), message);
    copy_ = std::make_unique<SharedCopy>(backend(), permit, message);
  }

  void release() override { copy_.reset(); }

  std::stop_token cancellation_;
  std::unique_ptr<SharedCopy> copy_;
};

template <class Call>
void start_express(ExpressCall::Opening opening) {
  std::make_shared<Call>(std::move(opening))->open();
}

}  // namespace

bool start_express_call(ExpressCall::Opening opening) {
  using Kind = v1::ExpressRequest;
  switch (opening.request.call_case()) {
    case Kind::kExecute: start_express<ExpressExecute>(std::move(opening)); return true;
    case Kind::kWriteStripe: start_express<ExpressWrite>(std::move(opening)); return true;
    case Kind::kReadStripe: start_express<ExpressRead>(std::move(opening)); return true;
    case Kind::kCopyStripe: start_express<ExpressCopy>(std::move(opening)); return true;
    default: return false;
  }
}

}  // namespace tensorhold
