#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/ops/elementwise/formulas.h"
#include "engine/runtime/passes.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// Gathers consecutive elementwise ops into one graph. An op's result is only promised to its name:
/// later ops take its expression, and it reaches memory only if it is still needed at `flush`.
class Fusion {
 public:
  /// `is_needed` says whether anything from the present op on may use the value of a name.
  Fusion(Workspace& workspace, std::function<bool(std::string_view)> is_needed)
      : workspace_(workspace), is_needed_(std::move(is_needed)) {}

  /// `call` has no groups, and its log lasts until the next flush.
  void add(const ElementwiseOp& op, const Call& call);

  bool is_empty() const { return assignments_.empty(); }

  /// Schedules the promised results. Anything else that plans on the workspace comes after this.
  void flush();

 private:
  struct Input {
    Term term;
    Shape shape{};
    /// Where its bytes are, or would be.
    std::optional<DeviceId> device{};
    bool is_promised = false;
  };

  struct Load {
    std::size_t source;
    NodeId node;
  };

  /// No elementwise op has more.
  static constexpr std::size_t kMaxInputs = 3;
  using Inputs = absl::InlinedVector<Input, kMaxInputs>;

  /// False if the op needs a promised result to be in memory, or is too much for one program.
  bool try_add(const ElementwiseOp& op, const Call& call);

  std::optional<Inputs> read_inputs(const Call& call);
  std::optional<Input> read(const Operand& operand);
  Input read_per_sub_array(const Call& call, const Shape& shape, const Integers& axes);
  Input load(const ArrayView& view);
  DeviceId choose_worker(const Call& call, const Inputs& inputs,
                         const std::optional<ArrayView>& target);
  const Assignment* promised(const Operand& operand);

  Workspace& workspace_;
  std::function<bool(std::string_view)> is_needed_;
  Graph graph_;
  std::vector<ArrayView> sources_;
  /// Those of each buffer, so that a view is read once.
  absl::flat_hash_map<const Buffer*, absl::InlinedVector<Load, 1>> loads_;
  std::deque<Assignment> assignments_;
};

}  // namespace tensorhold
