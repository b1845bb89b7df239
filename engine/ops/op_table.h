// Every op that the engine runs, and the checks that need no arrays.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/core/op_info.h"
#include "engine/core/request.h"
#include "engine/ops/elementwise/formulas.h"

namespace tensorhold {

/// Ops that combine many arrays, element by element.
enum class AcrossOp : std::uint8_t { kAverage, kAccumulate, kMedian, kTrimmedMean };

/// Ops that treat a group as one model.
enum class ModelOp : std::uint8_t { kClipByNorm, kContribute, kRunningMean };

/// Ops that rearrange elements, whatever their values.
enum class LayoutOp : std::uint8_t {
  kConcat,
  kStack,
  kVstack,
  kSplit,
  kTear,
  kTranspose,
  kReshape
};

/// Ops that pick or order elements by indices or by values.
enum class OrderOp : std::uint8_t { kTake, kShuffle, kSort, kArgsort, kSortByKey, kTopK };

enum class ReduceOp : std::uint8_t {
  kSum,
  kMean,
  kProd,
  kMin,
  kMax,
  kVar,
  kStd,
  kNorm,
  kArgmin,
  kArgmax,
  kAny,
  kAll,
  kCountNonzero,
};

struct RequireFiniteOp {};
struct MatmulOp {};

enum class CodeOp : std::uint8_t {
  kEncodeBitmap,
  kDecodeBitmap,
  kEncodeThreshold,
  kDecodeThreshold
};

/// Ops that change where arrays are, or what they are called, and never their values.
enum class StoreOp : std::uint8_t { kMove, kRename, kDelete };

/// How often planning an op waits for values that a device computes, and may then refuse the
/// request.
enum class Inspection : std::uint8_t { kNone, kOnce, kEachMember };

/// A row of the op table. The runtime has one planner for each alternative of `kind`.
struct OpDefinition {
  OpInfo info;
  std::variant<AcrossOp, ModelOp, ElementwiseOp, LayoutOp, OrderOp, ReduceOp, RequireFiniteOp,
               MatmulOp, CodeOp, StoreOp>
      kind;
  Inspection inspection = Inspection::kNone;
};

std::span<const OpDefinition> op_table();

/// Refuses a name that no op has.
const OpDefinition& find_op(std::string_view name);

/// Checks the operands and attributes of `op` against its row, and returns that.
const OpDefinition& check_op(const Op& op);

/// Whether a checked op changes its inputs as well as its outputs.
bool writes_inputs(const OpDefinition& definition, const Op& op);

/// Whether an op adds to the values that its outputs have.
bool updates_outputs(const OpDefinition& definition);

}  // namespace tensorhold
