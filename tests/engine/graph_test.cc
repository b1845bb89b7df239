#include "engine/ops/elementwise/graph.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "engine/ops/elementwise/function_table.h"

namespace tensorhold::testing {
namespace {

constexpr Dtype kFloat = Dtype::kFloat32;
constexpr FunctionId kAdd = kIdOf<functions::Add>;

TEST(ElementwiseGraph, FitsAChainUpToTheLastStep) {
  Graph graph;
  NodeId value = graph.load(0, kFloat);
  for (std::size_t steps = 2; steps < Program::kMaxSteps; ++steps) {
    value = graph.apply(kAdd, value, graph.constant(1.0, kFloat));
    ASSERT_TRUE(graph.fits(value, 1)) << steps;
  }
  EXPECT_FALSE(graph.fits(graph.apply(kAdd, value, graph.constant(1.0, kFloat)), 1));
}

TEST(ElementwiseGraph, SaysThatAnExpressionFitsJustIfItCompiles) {
  std::size_t refusals = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    // These decide which limit a graph meets first.
    const std::size_t reach = 1 + (random() % 24);
    const std::size_t rank = 1 + (random() % 32);
    const auto in_ten_loads = random() % 3;
    const auto in_ten_forks = random() % 8;
    const auto constants = 1 + (random() % 64);

    Graph graph;
    std::size_t sources = 0;
    std::vector<NodeId> values = {graph.load(sources++, kFloat)};
    const auto recent = [&] {
      return values[values.size() - 1 - (random() % std::min(reach, values.size()))];
    };
    const auto operand = [&] {
      if (random() % 10 < in_ten_loads) return graph.load(sources++, kFloat);
      if (random() % 10 < in_ten_forks) return recent();
      return graph.constant(static_cast<double>(random() % constants), kFloat);
    };
    for (int i = 0; i < 200; ++i) {
      const NodeId x = recent();
      const NodeId y = operand();
      const NodeId value = random() % 8 == 0
                               ? graph.select(graph.cast(operand(), Dtype::kBool), x, y)
                               : graph.apply(kAdd, x, y);
      const bool compiles = graph.compile({&value, 1}, rank).has_value();
      ASSERT_EQ(graph.fits(value, rank), compiles) << "seed " << seed << ", op " << i;
      if (compiles) values.push_back(value);
      refusals += compiles ? 0 : 1;
    }
  }
  EXPECT_GT(refusals, 1000);
}

}  // namespace
}  // namespace tensorhold::testing
