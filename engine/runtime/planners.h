// One planner for each kind of row in the op table.
#pragma once

#include "engine/ops/op_table.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

void plan_op(SumOp op, Workspace& workspace, const Call& call);
void plan_op(StoreOp op, Workspace& workspace, const Call& call);

}  // namespace tensorhold
