// One planner for each kind of row in the op table. Elementwise ops go to Fusion instead.
#pragma once

#include "engine/ops/op_table.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

void plan_op(AcrossOp op, Workspace& workspace, const Call& call);
void plan_op(ModelOp op, Workspace& workspace, const Call& call);
void plan_op(LayoutOp op, Workspace& workspace, const Call& call);
void plan_op(OrderOp op, Workspace& workspace, const Call& call);
void plan_op(ReduceOp op, Workspace& workspace, const Call& call);
void plan_op(RequireFiniteOp op, Workspace& workspace, const Call& call);
void plan_op(MatmulOp op, Workspace& workspace, const Call& call);
void plan_op(CodeOp op, Workspace& workspace, const Call& call);
void plan_op(StoreOp op, Workspace& workspace, const Call& call);

}  // namespace tensorhold
