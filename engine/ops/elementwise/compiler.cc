// Turns a Graph into a Program, and foresees whether that will fit.
#include <algorithm>
#include <limits>
#include <utility>

#include "engine/ops/elementwise/graph.h"

namespace tensorhold {
namespace {

std::uint8_t saturate(std::size_t count) {
  return static_cast<std::uint8_t>(
      std::min<std::size_t>(count, std::numeric_limits<std::uint8_t>::max()));
}

}  // namespace

class Graph::Compiler {
 public:
  Compiler(const Graph& graph, std::span<const NodeId> roots) : graph_(graph), roots_(roots) {
    result_.program.steps.reserve(kUsualSteps);
  }

  std::optional<Compiled> compile(std::size_t rank) && {
    for (const NodeId root : roots_) emit(root);
    // In reverse, so that the first store finds its value where the last step left it.
    for (std::size_t output = roots_.size(); output-- > 0;) {
      Step store = step_for(StepKind::kStore, graph_.dtype(roots_[output]));
      store.array = static_cast<std::uint8_t>(output);
      store.x = refer_to(roots_[output]);
      result_.program.steps.push_back(store);
    }
    if (!needs_of(result_, roots_.size()).are_within_limits(roots_.size(), rank))
      return std::nullopt;
    assign_slots();
    if (result_.program.slot_count > Program::kMaxSlots) return std::nullopt;
    return std::move(result_);
  }

 private:
  static constexpr std::size_t kUsualSteps = 8;

  struct Value {
    NodeId node;
    /// The last step that reads it from a slot; 0 if none does.
    std::size_t kept_until = 0;
  };

  Step step_for(StepKind kind, Dtype dtype) {
    result_.program.is_wide |= size_of(dtype) == 8;
    return {kind, dtype, static_cast<std::uint8_t>(size_of(dtype))};
  }

  void emit(NodeId id) {
    const Node& node = graph_.node(id);
    if (!node.kind || std::ranges::count(values_, id, &Value::node) > 0) return;
    const auto& [x, y, condition] = node.operands;
    for (const std::optional<NodeId>& operand : {condition, x, y}) {
      if (operand) emit(*operand);
    }

    Step step = step_for(*node.kind, graph_.dtype(x.value_or(id)));
    result_.program.is_wide |= size_of(node.dtype) == 8;
    if (x) {
      step.function = static_cast<FunctionId>(node.detail);
      step.x = refer_to(*x);
    } else {
      step.array = static_cast<std::uint8_t>(roots_.size() + result_.sources.size());
      result_.sources.push_back(node.detail);
    }
    if (y) step.y = refer_to(*y);
    if (condition) step.condition = refer_to(*condition);
    result_.program.steps.push_back(step);
    values_.push_back({id});
  }

  /// For the step about to be added. A slot is named, for now, by the step that fills it.
  Ref refer_to(NodeId id) {
    if (const Node& node = graph_.node(id); !node.kind) {
      std::vector<std::uint64_t>& constants = result_.program.constants;
      const auto index = std::ranges::find(constants, node.detail) - constants.begin();
      if (index == std::ssize(constants)) constants.push_back(node.detail);
      return {Ref::Kind::kConstant, static_cast<std::uint8_t>(index)};
    }
    const std::size_t reader = result_.program.steps.size();
    // From the back, where a chain has it.
    const auto made = std::ranges::find(values_.rbegin(), values_.rend(), id, &Value::node);
    const std::size_t maker = values_.rend() - made - 1;
    if (maker + 1 == reader) return {Ref::Kind::kPrevious};
    values_[maker].kept_until = reader;
    return {Ref::Kind::kSlot, static_cast<std::uint8_t>(maker)};
  }

  void assign_slots() {
    std::vector<Step>& steps = result_.program.steps;
    std::vector<std::size_t> busy_until;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      Step& step = steps[i];
      for (Ref* ref : {&step.x, &step.y, &step.condition}) {
        if (ref->kind == Ref::Kind::kSlot) ref->index = steps[ref->index].slot;
      }
      if (i >= values_.size() || values_[i].kept_until == 0) continue;
      const auto is_free = [i](std::size_t until) { return until < i; };
      const std::size_t slot = std::ranges::find_if(busy_until, is_free) - busy_until.begin();
      busy_until.resize(std::max(busy_until.size(), slot + 1));
      busy_until[slot] = values_[i].kept_until;
      step.slot = static_cast<std::uint8_t>(slot);
    }
    result_.program.slot_count = busy_until.size();
  }

  const Graph& graph_;
  std::span<const NodeId> roots_;
  Compiled result_;
  /// One for each step before the stores.
  absl::InlinedVector<Value, Program::kMaxSteps> values_;
};

std::optional<Compiled> Graph::compile(std::span<const NodeId> roots, std::size_t rank) const {
  return Compiler(*this, roots).compile(rank);
}

bool Graph::fits(NodeId root, std::size_t rank) {
  Needs& bound = nodes_[static_cast<std::size_t>(root)].bound;
  if (bound.are_within_limits(1, rank)) return true;
  const std::optional<Compiled> compiled = compile({&root, 1}, rank);
  if (compiled) bound = needs_of(*compiled, 1);
  return compiled.has_value();
}

bool Graph::Needs::are_within_limits(std::size_t outputs, std::size_t rank) const {
  const std::size_t arrays = outputs + sources;
  return outputs + steps <= Program::kMaxSteps && constants <= Program::kMaxConstants &&
         arrays <= Program::kMaxArrays && arrays * rank <= Program::kMaxStrides &&
         slots <= Program::kMaxSlots;
}

Graph::Needs Graph::needs_of(const Compiled& compiled, std::size_t outputs) {
  const Program& program = compiled.program;
  return {saturate(program.steps.size() - outputs), saturate(program.constants.size()),
          saturate(compiled.sources.size()), saturate(program.slot_count)};
}

/// As if the operands shared nothing.
Graph::Needs Graph::bound_for(const Node& added) const {
  if (!added.kind) return {.constants = 1};
  if (!added.operands.front()) return {.steps = 1, .sources = 1};
  Needs sum{.steps = 1};
  std::size_t computed = 0;
  for (const std::optional<NodeId>& operand : added.operands) {
    if (!operand) continue;
    const Needs& part = node(*operand).bound;
    computed += part.steps > 0 ? 1 : 0;
    sum = {saturate(sum.steps + part.steps), saturate(sum.constants + part.constants),
           saturate(sum.sources + part.sources), std::max(sum.slots, part.slots)};
  }
  // A lone operand comes from the step before. Among several, any value may have to be kept.
  if (computed > 1) sum.slots = sum.steps;
  return sum;
}

}  // namespace tensorhold
