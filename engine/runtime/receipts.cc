#include "engine/runtime/receipts.h"

#include <algorithm>
#include <chrono>

namespace tensorhold {
namespace {

/// Each snapshot writes them all.
constexpr std::size_t kMaxReceipts = 65'536;
constexpr std::chrono::minutes kMaxReceiptAge{10};

}  // namespace

void Receipts::append(Receipts&& later) noexcept {
  Receipts taken = std::move(later);
  forget_until(taken.forgotten_until_);
  receipts_.splice(receipts_.end(), taken.receipts_);
  while (receipts_.size() > kMaxReceipts) forget_until(receipts_.front().version);
}

void Receipts::forget_old() noexcept {
  const auto oldest = std::chrono::floor<std::chrono::microseconds>(
      (std::chrono::system_clock::now() - kMaxReceiptAge).time_since_epoch());
  while (!receipts_.empty() && std::cmp_less(receipts_.front().version, oldest.count())) {
    forget_until(receipts_.front().version);
  }
}

void Receipts::stamp(Version version) noexcept {
  for (Receipt& receipt : receipts_) receipt.version = version;
}

void Receipts::forget_until(Version version) noexcept {
  forgotten_until_ = std::max(forgotten_until_, version);
  while (!receipts_.empty() && receipts_.front().version <= version) receipts_.pop_front();
}

}  // namespace tensorhold
