#pragma once

#include <optional>
#include <string_view>

#include "engine/core/request.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

/// How long the arrays that a request writes are to stay. Its lifetime is for those that it makes
/// or replaces. One that it changes may be others' too, and so can only have its time to live
/// renewed.
class TenureRule {
 public:
  TenureRule(const Request& request, const Transaction& transaction)
      : request_(request), transaction_(transaction), given_(Tenure::from_now(request.lifetime)) {}

  Tenure tenure_of(std::string_view name, const Transaction::Slot& slot);

 private:
  bool is_replaced(std::string_view name);

  const Request& request_;
  const Transaction& transaction_;
  Tenure given_;
  /// Found on first use, since few requests have to do with lifetimes.
  std::optional<NameSet> replaced_;
};

}  // namespace tensorhold
