#include "engine/runtime/plan.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <variant>

#include "engine/core/byte_size.h"
#include "engine/runtime/fusion.h"
#include "engine/runtime/groups.h"
#include "engine/runtime/liveness.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/sweep.h"
#include "engine/runtime/tenure_rule.h"

namespace tensorhold {
namespace {

/// With the limit on ops, this keeps a reply within the 4 MiB that a stock gRPC client accepts. A
/// reply that it refused would hide that the request had succeeded.
constexpr std::size_t kMaxFetchBytes = 2 * kMiB;

/// Whether all the arrays that they write or erase are scratch arrays.
bool are_all_scratch(const Store::Changes& changes, const Store& store) {
  const auto is_scratch = [](const auto& written) { return written.second.tenure.session != 0; };
  const auto was_scratch = [&](const std::string& erased) {
    const std::optional<ArrayInfo> info = store.describe(erased);
    return !info || info->scratch;
  };
  return std::ranges::all_of(changes.written, is_scratch) &&
         std::ranges::all_of(changes.erased, was_scratch);
}

/// An op that inspects values runs the commands before it, and may then refuse the request; so
/// stored values may be overwritten only from the last such op on. It opens its own outputs after
/// it has looked, but may look again for each member of a group.
std::size_t first_op_to_overwrite(const Request& request) {
  for (std::size_t i = request.ops.size(); i-- > 0;) {
    const Op& op = request.ops[i];
    const Inspection inspection = find_op(op.name).inspection;
    if (inspection == Inspection::kNone) continue;
    const bool has_groups =
        std::ranges::any_of(op.inputs, names_group) || std::ranges::any_of(op.outputs, names_group);
    return inspection == Inspection::kEachMember && has_groups ? i + 1 : i;
  }
  return 0;
}

/// Erases those of an op's operands that are temporaries with no further use.
void erase_unneeded(Transaction& transaction, const Op& op,
                    const std::function<bool(std::string_view)>& is_needed) {
  for (const auto* operands : {&op.inputs, &op.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.name() == nullptr || is_needed(*operand.name())) continue;
      for (const std::string& name : transaction.expand(*operand.name())) {
        if (!is_needed(name)) transaction.erase(name);
      }
    }
  }
}

}  // namespace

Plan::Plan(Machine& machine, const Store& store, const Request& request, const Prelude& prelude,
           Policy policy)
    : request_(request), workspace_(machine, store, NameSet(request.temporaries), policy) {
  Transaction& transaction = workspace_.transaction();
  transaction.require(request.preconditions);
  if (prelude) prelude(workspace_);

  const std::size_t overwrites_from = first_op_to_overwrite(request);
  const Liveness liveness(request, transaction.temporaries());
  std::size_t present = 0;
  const auto is_needed = [&](std::string_view name) {
    return !transaction.is_temporary(name) || liveness.is_used_from(name, present);
  };
  Fusion fusion(workspace_, is_needed);
  std::size_t tidied = 0;
  std::vector<RouteLog> logs(request.ops.size());

  for_each_op(request, [&](std::size_t i) {
    const Op& op = request.ops[i];
    const auto& kind = find_op(op.name).kind;
    present = i;
    if (!std::holds_alternative<ElementwiseOp>(kind)) fusion.flush();
    if (fusion.is_empty()) {
      for (; tidied < i; ++tidied) erase_unneeded(transaction, request.ops[tidied], is_needed);
      workspace_.recycle();
    }
    workspace_.policy().overwrites = policy.overwrites && i >= overwrites_from;
    workspace_.policy().names_device = !op.device.empty();

    const Call call{op.inputs, op.outputs, op.attributes, Placement::named(machine, op.device),
                    logs[i]};
    const auto plan = [&]<class Kind>(const Kind& row) {
      if constexpr (std::same_as<Kind, ElementwiseOp>) {
        for_each_member(transaction, call, OutputUse::kReplace,
                        [&](const Call& member) { fusion.add(row, member); });
      } else {
        plan_op(row, workspace_, call);
      }
    };
    std::visit(plan, kind);
    if (++present == request.ops.size()) fusion.flush();
  });
  response_.reports.reserve(logs.size());
  for (const RouteLog& log : logs) response_.reports.push_back(log.report(machine));
}

void Plan::fetch(const std::vector<std::string>& names) {
  std::size_t total = 0;
  for (const std::string& wanted : names) {
    for (const std::string& name : workspace_.transaction().expand_existing(wanted)) {
      const ArrayType& type = workspace_.transaction().read(name).array.type;
      constexpr std::size_t kFixedFieldBytes = 64;
      total += type.size_bytes() + name.size() + (type.shape().size() * 10) + kFixedFieldBytes;
      if (total > kMaxFetchBytes) {
        fail(ErrorCode::kResourceExhausted,
             "with {}, the fetched arrays pass the limit of {}; get them instead", quote(name),
             format_bytes(kMaxFetchBytes));
      }
      fetch_array(name);
    }
  }
}

void Plan::fetch_array(const std::string& name) {
  const StoredArray& stored = workspace_.transaction().read(name);
  const DeviceArray& array = stored.array;
  // The copy's destination stays where it is when the vector moves into the response.
  std::vector<std::byte> bytes(array.type.size_bytes());
  RouteLog unreported;
  schedule_copy(workspace_.schedule(), {array.device(), array.data()}, {kHostId, bytes.data()},
                bytes.size(), unreported);
  response_.fetched.push_back(
      {describe_array(workspace_.machine(), name, stored), Array(array.type, std::move(bytes))});
}

Response Plan::run_and_commit(Store& store) {
  Transaction& transaction = workspace_.transaction();
  TenureRule rule(request_, transaction);
  const auto retenure = std::bind_front(&TenureRule::tenure_of, &rule);
  for (auto& [info, array] : response_.fetched) {
    if (info.version == 0) describe_tenure(retenure(info.name, transaction.slot(info.name)), info);
  }
  Store::Changes changes = transaction.take_changes(request_.request_id, retenure);
  // Scratch arrays do not outlast a restart, so the record of a write of nothing else must not.
  if (request_.lifetime.session != 0 && are_all_scratch(changes, store)) changes.receipts = {};
  workspace_.schedule().run();
  // Stored values may have been overwritten by now, so nothing below may fail.
  response_.version = store.commit(std::move(changes));
  for (auto& [info, array] : response_.fetched) {
    if (transaction.is_temporary(info.name)) {
      info.version = 0;
    } else if (info.version == 0) {
      info.version = response_.version;
    }
  }
  return std::move(response_);
}

}  // namespace tensorhold
