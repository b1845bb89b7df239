#include "engine/runtime/execution.h"

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/op_table.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/sweep.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {
namespace {

// Together these keep a reply within the 4 MiB that a stock gRPC client accepts. A reply that it
// refused would hide that the request had succeeded.
constexpr std::size_t kMaxOps = 16384;
constexpr std::size_t kMaxFetchBytes = 2 * kMiB;

/// Calls `step(op)` for each op, and names the op in any error.
template <class Step>
void for_each_op(const Request& request, const Step& step) {
  for (std::size_t i = 0; i < request.ops.size(); ++i) {
    const Op& op = request.ops[i];
    try {
      step(op);
    } catch (const Error& error) {
      const bool is_alone = request.ops.size() == 1;
      throw error.within(is_alone ? "op " + quote(op.name)
                                  : fmt::format("op {} ({})", i, quote(op.name)));
    }
  }
}

/// A request with its names bound, its memory allocated and its commands listed. Until it runs,
/// nothing has changed.
class Plan {
 public:
  Plan(Machine& machine, const Store& store, const Request& request, Overwriting overwriting)
      : workspace_(machine, store, NameSet(request.temporaries), overwriting) {
    workspace_.transaction().require(request.preconditions);
    for_each_op(request, [this](const Op& op) { plan(op); });
    plan_fetches(request.fetch);
  }

  bool endangers_other_devices() { return workspace_.schedule().endangers_other_devices(); }

  Response run_and_commit(Store& store) {
    const Transaction& transaction = workspace_.transaction();
    Store::Changes changes = transaction.changes();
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

 private:
  void plan(const Op& op) {
    const Machine& machine = workspace_.machine();
    RouteLog log;
    const Call call{op.inputs, op.outputs, op.attributes, Placement::named(machine, op.device),
                    log};
    std::visit([&](auto kind) { plan_op(kind, workspace_, call); }, find_op(op.name).kind);
    response_.reports.push_back(log.report(machine));
  }

  void plan_fetches(const std::vector<std::string>& names) {
    std::size_t total = 0;
    for (const std::string& wanted : names) {
      for (const std::string& name : workspace_.transaction().expand_existing(wanted)) {
        const ArrayType& type = workspace_.transaction().read(name).array.type;
        constexpr std::size_t kFixedFieldBytes = 64;
        total += type.size_bytes() + name.size() + (type.shape().size() * 10) + kFixedFieldBytes;
        if (total > kMaxFetchBytes) {
          fail(ErrorCode::kResourceExhausted,
               "with {}, the fetched arrays pass the limit of {}; download them instead",
               quote(name), format_bytes(kMaxFetchBytes));
        }
        plan_fetch(name);
      }
    }
  }

  void plan_fetch(const std::string& name) {
    const auto& [array, version] = workspace_.transaction().read(name);
    // The copy's destination stays where it is when the vector moves into the response.
    std::vector<std::byte> bytes(array.type.size_bytes());
    RouteLog unreported;
    schedule_copy(workspace_.schedule(), {array.device(), array.data()}, {kHostId, bytes.data()},
                  bytes.size(), unreported);
    response_.fetched.push_back(
        {{name, array.type, version, workspace_.machine().name(array.device())},
         Array(array.type, std::move(bytes))});
  }

  Workspace workspace_;
  Response response_;
};

}  // namespace

void check_not_cancelled(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::kCancelled, "the request was cancelled");
}

Claims check_request(const Request& request) {
  if (request.ops.size() > kMaxOps) {
    fail(ErrorCode::kResourceExhausted, "{} ops are more than the limit of {} in one request",
         request.ops.size(), kMaxOps);
  }
  for (const std::string& name : request.temporaries) check_name(name);
  const NameSet temporaries(request.temporaries);

  std::vector<std::string> reads;
  std::vector<std::string> writes;
  const auto claim = [&](std::vector<std::string>& claims, const std::string* name) {
    if (name != nullptr && !temporaries.contains(*name)) claims.push_back(*name);
  };
  for_each_op(request, [&](const Op& op) {
    auto& input_claims = writes_inputs(check_op(op), op) ? writes : reads;
    for (const Operand& input : op.inputs) claim(input_claims, input.name());
    for (const Operand& output : op.outputs) claim(writes, output.name());
  });
  for (const std::string& name : request.fetch) {
    check_name(name);
    claim(reads, &name);
  }
  for (const Precondition& precondition : request.preconditions) {
    check_array_name(precondition.name);
    reads.push_back(precondition.name);
  }
  return {NameSet(std::move(reads)), NameSet(std::move(writes))};
}

Response execute_request(Machine& machine, Store& store, const Request& request,
                         const std::stop_token& stop) {
  std::optional<Plan> plan(std::in_place, machine, store, request, Overwriting::kAllowed);
  // A failed GPU takes its own arrays with it in any case, but must not take those of others.
  if (plan->endangers_other_devices()) {
    plan.emplace(machine, store, request, Overwriting::kForbidden);
  }
  check_not_cancelled(stop);
  return plan->run_and_commit(store);
}

}  // namespace tensorhold
