#include "engine/cluster/sums.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "engine/ops/elementwise/function_table.h"
#include "engine/ops/elementwise/graph.h"

namespace tensorhold {
namespace {

/// The arrays of one dtype.
struct Summands {
  std::vector<std::size_t> counts;
  std::vector<Source> inputs;
  std::vector<Destination> results;
};

/// How the elements of one dtype enter a bucket, combine there, and leave it.
struct Method {
  /// Of the elements in the bucket.
  Dtype carrier;
  /// Whether the bucket gets each server's elements, and not their sum.
  bool gathers;
  Sweep::MakeCommand enter;
  Sweep::MakeCommand leave;
};

Sweep::MakeCommand copying(Dtype dtype) {
  return [dtype](std::size_t count, auto sources, auto destinations) {
    return Copy{sources.front(), destinations.front(), count * size_of(dtype)};
  };
}

/// With a weight for each source.
Sweep::MakeCommand summing(SumRule rule, Reals weights) {
  return [rule, weights = std::move(weights)](std::size_t count, auto sources, auto destinations) {
    WeightedSum sum{rule, count, nullptr, {}, {destinations.front()}};
    for (std::size_t i = 0; i < weights.size(); ++i) sum.terms.push_back({sources[i], weights[i]});
    return sum;
  };
}

/// Finishes a sum of 16-bit floats, which no WeightedSum takes as float32.
Sweep::MakeCommand halving(const SumRule& rule) {
  Graph graph;
  const auto apply = [&](FunctionId function, NodeId x, double y) {
    return graph.apply(function, x, graph.constant(y, Dtype::kFloat32));
  };
  const NodeId sum = apply(kIdOf<functions::Add>, graph.load(0, Dtype::kFloat32), rule.start);
  const NodeId result = graph.cast(apply(kIdOf<functions::Divide>, sum, rule.divisor), rule.output);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): so short a program fits.
  return [program = graph.compile({&result, 1}, 1)->program](std::size_t count, auto sources,
                                                             auto destinations) {
    return Elementwise{program,
                       {{static_cast<std::int64_t>(count)}, {1, 1}},
                       {destinations.front(), const_cast<std::byte*>(sources.front())}};
  };
}

Method method_for(const SumFormula& formula, std::size_t rank) {
  const SumRule& rule = formula.rule;
  const Dtype dtype = rule.input;
  if (rule.accumulator == Accumulator::kInt128) {
    const bool only_wraps = size_of(dtype) == 8 && rule.whole_divisor == 1 &&
                            std::ranges::all_of(formula.weights, [](double x) { return x == 1; });
    if (only_wraps) return {Dtype::kUint64, false, copying(dtype), copying(dtype)};
    return {dtype, true, copying(dtype), summing(rule, formula.weights)};
  }
  const double weight = formula.weights[rank];
  if (rule.accumulator == Accumulator::kFloat32) {
    // The product is exact in float64, so it is rounded once, as it would be in float32.
    const SumRule widening{dtype, Dtype::kFloat32, Accumulator::kFloat64, -0.0};
    return {Dtype::kFloat32, false, summing(widening, {static_cast<float>(weight)}), halving(rule)};
  }
  const SumRule widening{dtype, Dtype::kFloat64, Accumulator::kFloat64, -0.0};
  const SumRule narrowing{Dtype::kFloat64, dtype, Accumulator::kFloat64, rule.start, rule.divisor};
  return {Dtype::kFloat64, false, summing(widening, {weight}), summing(narrowing, {1})};
}

template <class Byte>
Region<Byte> from_element(const Region<Byte>& region, std::size_t first) {
  return {region.device, region.at(first), region.element_size};
}

/// The rounds of one dtype. The bucket has a slot for each server if it gathers, and otherwise one.
struct Summation {
  Summands arrays;
  Method method;
  Seat seat;

  std::size_t slots() const { return method.gathers ? seat.count : 1; }
  std::size_t width() const { return size_of(method.carrier); }

  template <class Byte>
  Region<Byte> place_of(const Load& load, const Load::Part& part, std::size_t slot,
                        Region<Byte> bucket) const {
    bucket.element_size = width();
    return from_element(bucket, (slot * load.count) + part.place);
  }

  static void sweep(Schedule& schedule, DeviceId worker, const Load::Part& part,
                    const Sweep& work) {
    const Share whole{worker, 0, part.count};
    RouteLog unreported;
    schedule_sweep(schedule, work, {&whole, 1}, unreported);
  }

  void pack(const Load& load, Schedule& schedule, Destination bucket) const {
    for (const Load::Part& part : load.parts) {
      sweep(schedule, bucket.device, part,
            {{from_element(arrays.inputs[part.array], part.first)},
             {place_of(load, part, method.gathers ? seat.rank : 0, bucket)},
             method.enter});
    }
  }

  void exchange(const Load& load, Communicator& library, std::byte* bucket,
                const Patience& patience) const {
    if (!method.gathers) return library.all_reduce(bucket, load.count, method.carrier, patience);
    library.all_gather(bucket, std::vector(seat.count, load.count * width()), patience);
  }

  void unpack(const Load& load, Schedule& schedule, Source bucket) const {
    for (const Load::Part& part : load.parts) {
      Sweep work{{}, {from_element(arrays.results[part.array], part.first)}, method.leave};
      for (std::size_t slot = 0; slot < slots(); ++slot)
        work.sources.push_back(place_of(load, part, slot, bucket));
      sweep(schedule, bucket.device, part, work);
    }
  }
};

}  // namespace

std::vector<Round> plan_sums(const Collective& collective, Cutting cutting,
                             std::span<const DeviceArray> inputs,
                             std::span<const DeviceArray> results) {
  std::map<Dtype, Summands> by_dtype;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Dtype dtype = inputs[i].type.dtype();
    Summands& alike = by_dtype[dtype];
    alike.counts.push_back(inputs[i].type.element_count());
    alike.inputs.push_back({inputs[i].device(), inputs[i].data(), size_of(dtype)});
    alike.results.push_back({results[i].device(), results[i].data(), size_of(dtype)});
  }

  std::vector<Round> rounds;
  for (auto& [dtype, arrays] : by_dtype) {
    Method method = method_for(collective.formula(dtype), cutting.seat.rank);
    const auto sum = std::make_shared<const Summation>(
        Summation{std::move(arrays), std::move(method), cutting.seat});
    const std::size_t bytes_for_each = sum->slots() * sum->width();
    for (const Load& load :
         cut_into_loads(sum->arrays.counts, cutting.bucket_bytes / bytes_for_each)) {
      rounds.push_back({load.count * bytes_for_each, std::bind_front(&Summation::pack, sum, load),
                        std::bind_front(&Summation::exchange, sum, load),
                        std::bind_front(&Summation::unpack, sum, load)});
    }
  }
  return rounds;
}

}  // namespace tensorhold
