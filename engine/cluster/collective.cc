#include "engine/cluster/collective.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"

namespace tensorhold {
namespace {

struct Signature {
  std::string_view name;
  Collective::Kind kind;
  /// The one that it takes.
  const char* attribute;
  AttributeType type;
};

constexpr std::array<Signature, 4> kCollectives = {{
    {"average", Collective::Kind::kAverage, "weights", AttributeType::kReals},
    {"accumulate", Collective::Kind::kAccumulate, "weights", AttributeType::kReals},
    {"broadcast", Collective::Kind::kBroadcast, "source", AttributeType::kInteger},
    {"concat", Collective::Kind::kConcat, "axis", AttributeType::kInteger},
}};

const std::string& name_in(const Operand& operand) {
  if (operand.name() == nullptr || !operand.view().empty())
    reject("a collective applies to whole arrays and groups, by name");
  check_name(*operand.name());
  return *operand.name();
}

}  // namespace

Collective::Collective(const Op& op, std::size_t server_count) {
  const auto* const signature = std::ranges::find(kCollectives, op.name, &Signature::name);
  if (signature == kCollectives.end())
    reject("{} is not average, accumulate, broadcast or concat", quote(op.name));
  if (op.inputs.size() != 1 || op.outputs.size() > 1 || !op.device.empty())
    reject("a collective has one input, at most one output, and no device");
  const AttributeInfo accepted{signature->attribute, signature->type, {}};
  check_attributes({&accepted, 1}, op.attributes);

  kind = signature->kind;
  input = name_in(op.inputs.front());
  output = op.outputs.empty() ? input : name_in(op.outputs.front());
  if (is_group(input) != is_group(output))
    reject("{} and {} must both be groups, or neither", quote(input), quote(output));
  check_not_inside(input, output);
  check_not_inside(output, input);

  const std::optional<Reals> given = get_reals(op.attributes, "weights");
  if (given && given->size() != server_count)
    reject("there are {} weights for {} servers", given->size(), server_count);
  weights = weights_or_ones(given, server_count);
  formula(Dtype::kFloat64);

  const auto weighty = std::ranges::find_if(weights, [](double weight) { return weight != 0; });
  const std::int64_t rank = get_integer(op.attributes, "source")
                                .value_or(weighty == weights.end() ? 0 : weighty - weights.begin());
  if (rank < 0 || std::cmp_greater_equal(rank, server_count))
    reject("the source is {}, but must be from 0 to {}", rank, server_count - 1);
  source = rank;
  axis = get_integer(op.attributes, "axis").value_or(0);
}

SumFormula Collective::formula(Dtype dtype) const {
  return kind == Kind::kAverage ? average_formula(dtype, weights)
                                : accumulate_formula(dtype, dtype, weights);
}

std::uint64_t Collective::digest(std::initializer_list<std::size_t> bucket_sizes) const {
  std::string text = fmt::format("{}\n{}\n{}\n{} {} {}\n", static_cast<int>(kind), input, output,
                                 source, axis, fmt::join(bucket_sizes, " "));
  for (const double weight : weights) text += fmt::format("{:x} ", bits_as<std::uint64_t>(weight));
  return XXH3_64bits(text.data(), text.size());
}

}  // namespace tensorhold
