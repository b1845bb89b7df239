// Plans `move`, `rename` and `delete`.
#include <string>
#include <vector>

#include "engine/core/fail.h"
#include "engine/ops/attributes.h"
#include "engine/runtime/groups.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

void plan_move(Workspace& workspace, const Call& call) {
  if (!call.placement.device) reject("needs a device to move to");
  for (const Operand& input : call.inputs) {
    for (const std::string& name : workspace.transaction().expand_existing(*input.name())) {
      const ArrayView from = ArrayView::of(workspace.transaction().read(name).array);
      if (from.device() == call.placement.device && !from.buffer->spilled_from) continue;
      const DeviceArray to = workspace.new_array(from.type(), call.placement);
      schedule_copy(workspace.schedule(), {from.device(), from.data()}, {to.device(), to.data()},
                    from.size_bytes(), call.log);
      workspace.transaction().relocate(name, to);
    }
  }
}

void plan_rename(Transaction& transaction, const Call& call) {
  for_each_member(transaction, call, OutputUse::kReplace, [&](const Call& member) {
    transaction.rename(*member.inputs.front().name(), *member.outputs.front().name());
  });
}

void plan_delete(Transaction& transaction, const Call& call) {
  std::vector<std::string> names;
  names.reserve(call.inputs.size());
  for (const Operand& input : call.inputs) names.push_back(*input.name());
  transaction.erase_all(names, get_flag(call.attributes, "missing_ok"));
}

}  // namespace

void plan_op(StoreOp op, Workspace& workspace, const Call& call) {
  switch (op) {
    case StoreOp::kMove: return plan_move(workspace, call);
    case StoreOp::kRename: return plan_rename(workspace.transaction(), call);
    case StoreOp::kDelete: return plan_delete(workspace.transaction(), call);
  }
}

}  // namespace tensorhold
