#include "tensorhold/expression.h"

#include <algorithm>
#include <map>
#include <random>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

/// Temporaries hide stored arrays, so their names must not be ones that a user might have.
const std::string& temporaries() {
  static const std::string group = fmt::format("~{:08x}/", std::random_device()());
  return group;
}

}  // namespace

struct Expression::Call {
  std::string op;
  std::vector<Expression> inputs;
  Attributes attributes;
  bool is_group;
};

class Expression::Lowering {
 public:
  Request assign(const Expression& value, Operand output) && {
    if (value.call_ && value.operand_.view().empty()) {
      add(*value.call_, std::move(output));
    } else {
      add({"copy", {value}, {}, value.is_group()}, std::move(output));
    }
    return {std::move(ops_), {temporaries()}};
  }

 private:
  void add(const Call& call, Operand output) {
    Op op{call.op, {}, {std::move(output)}, call.attributes};
    for (const Expression& input : call.inputs) op.inputs.push_back(lower(input));
    ops_.push_back(std::move(op));
  }

  Operand lower(const Expression& value) {
    if (!value.call_) return value.operand_;
    const auto [entry, is_new] = names_.try_emplace(value.call_.get());
    if (is_new) {
      entry->second =
          fmt::format("{}{}{}", temporaries(), names_.size(), value.is_group() ? "/" : "");
      add(*value.call_, entry->second);
    }
    return Operand(entry->second).with_view(value.operand_.view());
  }

  std::vector<Op> ops_;
  std::map<const Call*, std::string> names_;
};

Expression Expression::of(std::string op, std::vector<Expression> inputs, Attributes attributes) {
  const bool is_total = op == "norm" && attributes.empty();
  const bool is_group = !is_total && std::ranges::any_of(inputs, &Expression::is_group);
  return {std::make_shared<const Call>(
              Call{std::move(op), std::move(inputs), std::move(attributes), is_group}),
          ""};
}

bool Expression::is_group() const {
  return call_ ? call_->is_group
               : operand_.name() != nullptr && tensorhold::is_group(*operand_.name());
}

Request Expression::assign_to(Operand output) const {
  return Lowering().assign(*this, std::move(output));
}

Query Expression::query() const {
  if (!call_ && operand_.name() != nullptr && operand_.view().empty()) return {*operand_.name()};
  std::string name = temporaries() + (is_group() ? "result/" : "result");
  Request request = assign_to(name);
  return {std::move(name), std::move(request.ops), std::move(request.temporaries)};
}

}  // namespace tensorhold
