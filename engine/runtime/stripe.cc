#include "engine/runtime/stripe.h"

#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

using Direction = Cargo::Direction;

std::string_view noun_for(Direction direction) {
  return direction == Direction::kUpload ? "upload" : "download";
}

std::shared_ptr<Cargo> hold_open(const std::weak_ptr<Cargo>& held) {
  std::shared_ptr<Cargo> cargo = held.lock();
  if (!cargo) fail(ErrorCode::kFailedPrecondition, "the transfer has ended");
  return cargo;
}

}  // namespace

Cargo::Cargo(Direction direction, ArrayTape tape, Intake::Pass pass)
    : direction_(direction), pass_(std::move(pass)), tape_(std::move(tape)), coverage_(size()) {}

std::stop_token Cargo::eviction() const {
  return pass_ ? pass_->eviction.get_token() : std::stop_token();
}

void Cargo::check_complete() const {
  if (const std::optional<ByteRange> gap = coverage_.first_gap()) {
    reject("the {} has {} bytes, and no stripe has moved the {} at offset {}", noun_for(direction_),
           size(), gap->size, gap->offset);
  }
}

Stripe::Stripe(const std::shared_ptr<Cargo>& cargo, ByteRange range)
    : cargo_(cargo),
      transfer_end_(cargo->end_.get_token()),
      direction_(cargo->direction()),
      range_(range),
      noun_(range.size == cargo->size() ? noun_for(cargo->direction()) : "stripe") {
  if (!range.lies_within(cargo->size())) {
    reject("a stripe of {} bytes at offset {} lies outside the {}, which has {}", range.size,
           range.offset, noun_for(cargo->direction()), cargo->size());
  }
  if (!cargo->coverage_.claim(range)) {
    reject("the stripe of {} bytes at offset {} overlaps another", range.size, range.offset);
  }
}

Stripe::~Stripe() {
  if (const std::shared_ptr<Cargo> cargo = cargo_.lock()) cargo->coverage_.abandon(range_);
}

void Stripe::check_move(const Cargo& cargo, Direction direction, std::size_t size) const {
  if (cargo.direction() != direction) {
    reject("the ticket is for {}s, not {}s", noun_for(cargo.direction()), noun_for(direction));
  }
  if (size > remaining()) {
    reject("the {} declares {} bytes, but at least {} arrived", noun_, range_.size, moved_ + size);
  }
}

void Stripe::count_move(const Cargo& cargo, std::size_t size) {
  moved_ += size;
  if (cargo.pass_ && size > 0) cargo.pass_->last_progress = Clock::now();
}

template <class Move>
void Stripe::advance(Direction direction, std::size_t size, const Move& move) {
  const std::shared_ptr<Cargo> cargo = hold_open(cargo_);
  check_move(*cargo, direction, size);
  move(cargo->tape(), range_.offset + moved_);
  count_move(*cargo, size);
}

void Stripe::write(const ReadableTape& bytes) {
  advance(Direction::kUpload, bytes.size(),
          [&](const ArrayTape& tape, std::size_t offset) { tape.write(offset, bytes); });
}

std::optional<Stripe::Delivery> Stripe::try_write(const ReadableTape& bytes) {
  const std::shared_ptr<Cargo> cargo = hold_open(cargo_);
  check_move(*cargo, Direction::kUpload, bytes.size());
  const ByteRange range{range_.offset + moved_, bytes.size()};
  std::optional<Block> staged = cargo->tape().try_stage(range.offset, bytes);
  if (!staged) return std::nullopt;
  count_move(*cargo, range.size);
  if (!*staged) return Delivery();
  return [held = cargo_, range, block = std::shared_ptr<std::byte>(std::move(*staged))] {
    hold_open(held)->tape().write_pinned(range.offset, {block.get(), range.size});
  };
}

std::size_t Stripe::fill(std::size_t size, const ArrayTape::Source& source) {
  const std::shared_ptr<Cargo> cargo = hold_open(cargo_);
  check_move(*cargo, Direction::kUpload, size);
  const std::size_t filled = cargo->tape().fill({range_.offset + moved_, size}, source);
  count_move(*cargo, filled);
  return filled;
}

void Stripe::read(WritableBytes bytes) {
  advance(Direction::kDownload, bytes.size(),
          [&](const ArrayTape& tape, std::size_t offset) { tape.read(offset, bytes); });
}

std::vector<Loan> Stripe::lend(std::size_t size) {
  std::vector<Loan> loans;
  advance(Direction::kDownload, size,
          [&](const ArrayTape& tape, std::size_t offset) { loans = tape.lend({offset, size}); });
  return loans;
}

void Stripe::copy(WritableBytes memory, bool is_pinned) {
  const bool is_upload = direction_ == Direction::kUpload;
  if (!is_pinned) return is_upload ? write(ReadableTape(memory)) : read(memory);
  advance(direction_, memory.size(), [&](const ArrayTape& tape, std::size_t offset) {
    is_upload ? tape.write_pinned(offset, memory) : tape.read_pinned(offset, memory);
  });
}

void Stripe::finish() {
  if (remaining() > 0) {
    reject("the {} declares {} bytes, but ended after {}", noun_, range_.size, moved_);
  }
  std::shared_ptr<Cargo> cargo = hold_open(cargo_);
  cargo->coverage_.complete(range_);
  cargo_.reset();
  if (cargo->coverage_.first_gap()) return;
  // Whoever hears of it may free the cargo, and expects its memory to be back.
  const std::stop_source completion = cargo->completion_;
  if (!cargo->is_counted_.exchange(true)) {
    cargo->tape().machine().activity().record_transfer(
        cargo->direction() == Direction::kUpload, cargo->tape().device(),
        {.transfer = Clock::now() - cargo->start_}, 0);
  }
  cargo.reset();
  std::stop_source(completion).request_stop();
}

}  // namespace tensorhold
