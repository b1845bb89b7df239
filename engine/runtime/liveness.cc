#include "engine/runtime/liveness.h"

#include <variant>

#include "engine/core/name.h"
#include "engine/ops/op_table.h"

namespace tensorhold {

Liveness::Liveness(const Request& request, const NameSet& temporaries) {
  if (request.temporaries.empty()) return;
  const auto use = [&](const std::string* name, std::size_t op) {
    if (name != nullptr && temporaries.overlaps(*name)) last_use_[*name] = op;
  };
  for (std::size_t i = 0; i < request.ops.size(); ++i) {
    const Op& op = request.ops[i];
    for (const Operand& input : op.inputs) use(input.name(), i);
    const bool only_writes = std::holds_alternative<ElementwiseOp>(find_op(op.name).kind);
    for (const Operand& output : op.outputs) {
      if (!only_writes || !output.view().empty()) use(output.name(), i);
    }
  }
  for (const std::string& name : request.fetch) use(&name, request.ops.size());
}

bool Liveness::is_used_from(std::string_view name, std::size_t op) const {
  return any_scope_of(name, [&](std::string_view scope) {
    const auto found = last_use_.find(scope);
    return found != last_use_.end() && found->second >= op;
  });
}

}  // namespace tensorhold
