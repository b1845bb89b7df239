#include "engine/runtime/execution.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/ops/op_table.h"
#include "engine/runtime/ledger.h"
#include "engine/runtime/plan.h"

namespace tensorhold {
namespace {

/// Each op adds a report to the reply, which must stay small.
constexpr std::size_t kMaxOps = 16384;

/// Checking and planning take time and memory for each.
constexpr std::size_t kMaxOperands = 262'144;

void check_size(const Request& request) {
  const auto check = [](std::size_t count, std::size_t limit, std::string_view noun) {
    if (count <= limit) return;
    fail(ErrorCode::kResourceExhausted, "{} {} are more than the limit of {} in one request", count,
         noun, limit);
  };
  check(request.ops.size(), kMaxOps, "ops");
  std::size_t operands = 0;
  for (const Op& op : request.ops) operands += op.inputs.size() + op.outputs.size();
  check(operands, kMaxOperands, "operands");
}

/// Plans a request in the best way that is safe and fits in memory. `inlines` says whether its
/// fetched arrays go into the response.
std::unique_ptr<Plan> make_plan(Machine& machine, const Store& store, const Request& request,
                                const Prelude& prelude, bool inlines, Policy policy = {}) {
  std::unique_ptr<Plan> plan;
  try {
    plan = std::make_unique<Plan>(machine, store, request, prelude, policy);
  } catch (const Error& error) {
    const bool host_may_help = policy.uses_gpus && machine.device_count() > kFirstGpu;
    if (error.code() != ErrorCode::kResourceExhausted || !host_may_help) throw;
    return make_plan(machine, store, request, prelude, inlines, {policy.overwrites, false});
  }
  if (inlines) plan->fetch(request.fetch);
  // A failed GPU takes its own arrays with it in any case, but must not take those of others.
  if (!plan->workspace().schedule().endangers_other_devices()) {
    if (plan->workspace().has_fallen_back()) machine.activity().record_host_fallback();
    return plan;
  }
  plan.reset();
  return make_plan(machine, store, request, prelude, inlines, {false, policy.uses_gpus});
}

}  // namespace

void check_not_cancelled(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::kCancelled, "the request was cancelled");
}

Claims check_request(const Request& request, std::vector<std::string> writes) {
  Tenure::check(request.lifetime);
  Ledger::check(request.request_id);
  check_size(request);
  for (const std::string& name : request.temporaries) check_name(name);
  const NameSet temporaries(request.temporaries);

  std::vector<std::string> reads;
  const auto claim = [&](std::vector<std::string>& claims, const std::string* name) {
    if (name != nullptr && !temporaries.contains(*name)) claims.push_back(*name);
  };
  for_each_op(request, [&](std::size_t i) {
    const Op& op = request.ops[i];
    auto& input_claims = writes_inputs(check_op(op), op) ? writes : reads;
    if (i == 0) input_claims.reserve(op.inputs.size());
    for (const Operand& input : op.inputs) claim(input_claims, input.name());
    for (const Operand& output : op.outputs) claim(writes, output.name());
  });
  for (const std::string& name : request.fetch) {
    check_name(name);
    claim(reads, &name);
  }
  for (const Precondition& precondition : request.preconditions) {
    check_name(precondition.name);
    reads.push_back(precondition.name);
  }
  return {std::move(reads), NameSet(std::move(writes))};
}

Response execute_request(Machine& machine, Store& store, const Request& request,
                         const std::stop_token& stop, const Prelude& prelude) {
  check_not_cancelled(stop);
  CaptureGate::Entry entry = store.gate().enter();
  std::unique_ptr<Plan> plan;
  try {
    plan = make_plan(machine, store, request, prelude, true, {.overwrites = entry.pass != nullptr});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kResourceExhausted || !entry.meets_snapshot) throw;
    // What a snapshot holds can be neither overwritten nor spilled until it has been saved.
    entry.pass.reset();
    entry.pass = store.gate().enter_after_snapshot(stop);
    check_not_cancelled(stop);
    if (!entry.pass) throw;
    plan = make_plan(machine, store, request, prelude, true);
  }
  check_not_cancelled(stop);
  return plan->run_and_commit(store);
}

Download evaluate_request(Machine& machine, const Store& store, const Request& request) {
  const Clock::time_point start = Clock::now();
  const std::unique_ptr<Plan> plan = make_plan(machine, store, request, {}, false);
  Download download = Download::open(machine, plan->workspace().transaction(), request.fetch.at(0));
  plan->workspace().schedule().run();
  machine.activity().record_request(request.ops, plan->reports(),
                                    {.compute = Clock::now() - start});
  return download;
}

}  // namespace tensorhold
