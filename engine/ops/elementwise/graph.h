#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/dtype.h"
#include "engine/core/operand.h"
#include "engine/ops/elementwise/program.h"

namespace tensorhold {

enum class NodeId : std::uint32_t {};

/// A program, and the sources that it reads. Its arrays are its outputs, and then these.
struct Compiled {
  Program program;
  absl::InlinedVector<std::size_t, 2> sources;
};

/// Expressions over the elements of numbered sources. Every node is rounded to its own dtype, so a
/// value does not depend on which nodes share a program.
class Graph {
 public:
  NodeId load(std::size_t source, Dtype dtype);

  /// The offset of each element in `source`, as a uint64.
  NodeId position(std::size_t source);

  /// `value`, converted as by a cast.
  NodeId constant(const Scalar& value, Dtype dtype);

  NodeId constant_from_bits(std::uint64_t bits, Dtype dtype);

  NodeId cast(NodeId x, Dtype dtype);

  /// x and y have one dtype. Refuses it if the function does not apply to it.
  NodeId apply(FunctionId function, NodeId x, std::optional<NodeId> y = {});

  /// `condition` is a bool, and x and y have one dtype.
  NodeId select(NodeId condition, NodeId x, NodeId y);

  Dtype dtype(NodeId id) const { return node(id).dtype; }

  /// The program that stores each root in an output of its own, in a loop of up to `rank` levels.
  /// Empty if it would pass one of Program's limits.
  std::optional<Compiled> compile(std::span<const NodeId> roots, std::size_t rank) const;

  /// Whether `root` alone would compile. A small expression, or a step that adds only constants to
  /// one that fits, is seldom compiled to find out.
  bool fits(NodeId root, std::size_t rank);

 private:
  class Compiler;

  /// What a program takes, without its stores. Each count stops at 255, which is past any limit.
  struct Needs {
    std::uint8_t steps = 0;
    std::uint8_t constants = 0;
    std::uint8_t sources = 0;
    std::uint8_t slots = 0;

    bool are_within_limits(std::size_t outputs, std::size_t rank) const;
  };

  struct Node {
    /// Empty for a constant.
    std::optional<StepKind> kind;
    Dtype dtype;
    /// The constant's bits, the source, or the function.
    std::uint64_t detail = 0;
    /// x, y and the condition.
    std::array<std::optional<NodeId>, 3> operands{};
    /// No less than those of its own program.
    Needs bound{};
  };

  static Needs needs_of(const Compiled& compiled, std::size_t outputs);
  Needs bound_for(const Node& added) const;

  NodeId add(Node added);
  const Node& node(NodeId id) const { return nodes_[static_cast<std::size_t>(id)]; }

  std::vector<Node> nodes_;
};

}  // namespace tensorhold
