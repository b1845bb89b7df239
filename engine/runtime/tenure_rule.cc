#include "engine/runtime/tenure_rule.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/name.h"
#include "engine/ops/op_table.h"

namespace tensorhold {
namespace {

/// The outputs whose earlier values a request discards unread.
NameSet replaced_by(const Request& request) {
  std::set<std::string_view> read;
  const auto is_read = [&](std::string_view scope) { return read.contains(scope); };
  std::vector<std::string> names;
  for (const Op& op : request.ops) {
    for (const Operand& input : op.inputs) {
      if (input.name() != nullptr) read.insert(*input.name());
    }
    if (updates_outputs(find_op(op.name))) continue;
    for (const Operand& output : op.outputs) {
      if (output.view().empty() && !any_scope_of(*output.name(), is_read))
        names.push_back(*output.name());
    }
  }
  return NameSet(std::move(names));
}

}  // namespace

bool TenureRule::is_replaced(std::string_view name) {
  if (!replaced_) replaced_ = replaced_by(request_);
  return replaced_->contains(name);
}

Tenure TenureRule::tenure_of(std::string_view name, const Transaction::Slot& slot) {
  Tenure kept = slot.stored ? slot.stored->tenure : Tenure{};
  if (!kept.is_limited() && !given_.is_limited()) return kept;
  if (transaction_.has_fixed_tenure(name)) return is_replaced(name) ? given_ : kept;
  if (!slot.is_original || is_replaced(name)) return given_;
  if (kept.expires() && given_.expires()) kept.expiry = std::max(kept.expiry, given_.expiry);
  return kept;
}

}  // namespace tensorhold
