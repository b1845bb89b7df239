#include "engine/runtime/liveness.h"

#include <variant>

#include "engine/ops/op_table.h"

namespace tensorhold {

Liveness::Liveness(const Request& request) {
  if (request.temporaries.empty()) return;
  for (std::size_t i = 0; i < request.ops.size(); ++i) {
    const Op& op = request.ops[i];
    for (const Operand& input : op.inputs) {
      if (input.name() != nullptr) last_use_[*input.name()] = i;
    }
    const bool only_writes = std::holds_alternative<ElementwiseOp>(find_op(op.name).kind);
    for (const Operand& output : op.outputs) {
      if (!only_writes || !output.view().empty()) last_use_[*output.name()] = i;
    }
  }
  for (const std::string& name : request.fetch) last_use_[name] = request.ops.size();
}

bool Liveness::is_used_from(std::string_view name, std::size_t op) const {
  for (std::size_t size = 1; size <= name.size(); ++size) {
    if (size < name.size() && name[size - 1] != '/') continue;
    const auto found = last_use_.find(name.substr(0, size));
    if (found != last_use_.end() && found->second >= op) return true;
  }
  return false;
}

}  // namespace tensorhold
