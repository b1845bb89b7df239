#pragma once

#include <list>
#include <string>
#include <utility>

#include "engine/core/array.h"

namespace tensorhold {

/// The request ids of the latest writes, oldest first. A snapshot keeps them with the arrays, so
/// that a write which it holds does not run again after a restart.
class Receipts {
 public:
  struct Receipt {
    std::string id;
    /// Versions follow the clock, so this is also when it happened.
    Version version = 0;
  };

  const std::list<Receipt>& all() const { return receipts_; }

  /// The version of the latest write whose receipt is gone, or 0.
  Version forgotten_until() const { return forgotten_until_; }

  void add(Receipt receipt) { receipts_.push_back(std::move(receipt)); }

  /// Takes over the receipts of later writes, and allocates nothing.
  void append(Receipts&& later) noexcept;

  /// Gives all the receipts a version.
  void stamp(Version version) noexcept;

  void forget_until(Version version) noexcept;
  void forget_old() noexcept;

 private:
  std::list<Receipt> receipts_;
  Version forgotten_until_ = 0;
};

}  // namespace tensorhold
