#include "engine/ops/op_table.h"

#include <string>
#include <utility>

#include "engine/ops/elementwise/function_table.h"

namespace tensorhold {
namespace {

using Rows = std::vector<OpDefinition>;
using enum AttributeType;

constexpr Arity kNone{0, 0};
constexpr Arity kOne{1, 1};
constexpr Arity kTwo{2, 2};
constexpr Arity kThree{3, 3};
constexpr Arity kOneOrNone{0, 1};
constexpr Arity kOneOrMore{1, Arity::kAny};

Rows across_arrays() {
  return {
      {{"average",
        "The mean of the inputs, element by element.",
        kOneOrMore,
        kOneOrNone,
        {{"weights", kReals, "One for each input: finite, not negative, and not all zero."},
         {"propagate", kFlag, "Also writes the mean into every input, on its own device."}}},
       AcrossOp::kAverage},
      {{"accumulate",
        "Adds the inputs to the output, which starts at zero if it is missing.",
        kOneOrMore,
        kOne,
        {{"weights", kReals, "A finite factor for each input."},
         {"dtype", kText, "Of the output. By default what it has, or else that of the inputs."}}},
       AcrossOp::kAccumulate},
      {{"median", "The median of the inputs, element by element; NaN if any is.", kOneOrMore, kOne},
       AcrossOp::kMedian},
      {{"trimmed_mean",
        "The mean of the inputs without their extremes, element by element.",
        kOneOrMore,
        kOne,
        {{"fraction", kReal, "Required. Drops floor(fraction * n) values at each end."}}},
       AcrossOp::kTrimmedMean},
  };
}

Rows whole_models() {
  return {
      {{"contribute",
        "Adds a group to a running sum, which is the output group. Refuses a NaN or an infinity.",
        kOne,
        kOne,
        {{"weight", kReal, "Positive. By default 1."},
         {"contributor", kText,
          "Who it is from; each may contribute once. By default #0, #1 and so on."}}},
       ModelOp::kContribute,
       Inspection::kOnce},
      {{"running_mean", "The weighted mean of the groups in a running sum, in their own dtypes.",
        kOne, kOne},
       ModelOp::kRunningMean},
      {{"clip_by_norm",
        "An array or a whole group, scaled down if its norm is too large. Dtypes stay.",
        kOne,
        kOne,
        {{"max_norm", kReal, "Required."}}},
       ModelOp::kClipByNorm},
  };
}

Rows functions_of(int arity) {
  Rows rows;
  for (std::size_t id = 0; id < Functions::kSize; ++id) {
    const FunctionInfo& function = kFunctions.rows.at(id);
    if (function.name.empty() || function.arity != arity) continue;
    OpInfo info{std::string(function.name), std::string(function.summary), {arity, arity}, kOne};
    if (arity == 2) {
      info.attributes = {{"axes", kIntegers, "y holds a scalar for each sub-array along these."}};
    }
    rows.push_back({std::move(info), ElementwiseOp{[id](const Arguments& arguments) {
                      return apply_typed(arguments.graph, static_cast<FunctionId>(id),
                                         arguments.inputs);
                    }}});
  }
  return rows;
}

Rows other_elementwise() {
  return {
      {{"copy", "The input. Into a view, it is cast to the view's dtype.", kOne, kOne},
       ElementwiseOp{formulas::copy}},
      {{"ones_like", "Ones, with the input's dtype and shape.", kOne, kOne},
       ElementwiseOp{formulas::ones_like}},
      {{"cast",
        "The input in another dtype.",
        kOne,
        kOne,
        {{"dtype", kText, "Required. Such as float16."}}},
       ElementwiseOp{formulas::cast}},
      {{"clip", "Of x, low and high: minimum(maximum(x, low), high).", kThree, kOne},
       ElementwiseOp{formulas::clip}},
      {{"where", "Of condition, x and y: x where the condition holds, and y elsewhere.", kThree,
        kOne},
       ElementwiseOp{formulas::where}},
      {{"compare_and_set",
        "Of x, comparand and replacement: x, replaced where it meets a condition.",
        kThree,
        kOne,
        {{"condition", kText, std::string(formulas::kConditions) + ". By default close."},
         {"epsilon", kReal, "The largest distance that is close. By default 1e-5."}}},
       ElementwiseOp{formulas::compare_and_set}},
  };
}

Rows layout() {
  const AttributeInfo axis{"axis", kInteger, "By default 0."};
  return {
      {{"concat",
        "Joins the inputs along an axis. Rank 0 counts as length 1; shape [0] is skipped.",
        kOneOrMore,
        kOne,
        {axis}},
       LayoutOp::kConcat},
      {{"stack", "Joins inputs of one shape along a new axis.", kOneOrMore, kOne, {axis}},
       LayoutOp::kStack},
      {{"vstack", "Joins the inputs along axis 0, with vectors as rows.", kOneOrMore, kOne},
       LayoutOp::kVstack},
      {{"split",
        "Cuts the input along an axis, into one part for each output.",
        kOne,
        kOneOrMore,
        {axis, {"sizes", kIntegers, "The extent of each part. By default they are equal."}}},
       LayoutOp::kSplit},
      {{"tear",
        "Stores each sub-array in an output of its own, or in one group as 0, 1, ... That form "
        "takes one array, and not a group.",
        kOne,
        {0, Arity::kAny},
        {{"axes", kIntegers, "The axes that each sub-array spans. By default all but the first."}}},
       LayoutOp::kTear},
      {{"transpose",
        "The input with its axes in another order.",
        kOne,
        kOne,
        {{"axes", kIntegers, "The new order. By default reversed."}}},
       LayoutOp::kTranspose},
      {{"reshape",
        "The input's elements in another shape.",
        kOne,
        kOne,
        {{"shape", kIntegers, "Required. One extent may be -1."}}},
       LayoutOp::kReshape},
  };
}

Rows order() {
  const std::vector<AttributeInfo> sorting = {
      {"axes", kIntegers, "Sorts each sub-array that spans these. By default, the whole array."},
      {"descending", kFlag, "Largest first."}};
  return {
      {{"take",
        "Of x and indices: those slices of x. Negative indices count from the end.",
        kTwo,
        kOne,
        {{"axis", kInteger, "By default, x is flattened."}}},
       OrderOp::kTake,
       Inspection::kEachMember},
      {{"shuffle",
        "Moves the sub-arrays of all inputs by one uniformly random permutation. The members of a "
        "group are shuffled one by one, and move alike if they have equally many.",
        kOneOrMore,
        kOneOrMore,
        {{"seed", kInteger, "Gives the same order on every device. By default random."},
         {"axes", kIntegerLists,
          "The axes that each sub-array spans: one list for all inputs, or one for each. By "
          "default "
          "all but the first."}}},
       OrderOp::kShuffle},
      {{"sort", "The input's values in order. Stable; NaN is the largest.", kOne, kOne, sorting},
       OrderOp::kSort},
      {{"argsort", "Where in its sub-array each sorted value came from, as int64.", kOne, kOne,
        sorting},
       OrderOp::kArgsort},
      {{"sort_by_key", "Of keys and values: both, in the order of the keys.", kTwo, kTwo, sorting},
       OrderOp::kSortByKey},
      {{"top_k",
        "The k largest values along an axis, in order, and their indices.",
        kOne,
        kTwo,
        {{"k", kInteger, "Required."},
         {"axis", kInteger, "By default the last."},
         {"largest", kFlag, "True by default; false gives the smallest."}}},
       OrderOp::kTopK},
  };
}

Rows reductions() {
  const auto row = [](std::string name, std::string summary, ReduceOp op) {
    OpInfo info{std::move(name),
                std::move(summary),
                kOne,
                kOne,
                {{"axes", kIntegers, "The axes to reduce. By default all."},
                 {"keepdims", kFlag, "Keeps them, with extent 1."}}};
    if (op == ReduceOp::kVar || op == ReduceOp::kStd) {
      info.attributes.push_back({"ddof", kReal, "Divides by n - ddof. By default 0."});
    }
    return OpDefinition{std::move(info), op};
  };
  return {
      row("sum", "The sum. Integers give 64 bits.", ReduceOp::kSum),
      row("prod", "The product. Integers give 64 bits.", ReduceOp::kProd),
      row("mean", "The mean. Integers give float64.", ReduceOp::kMean),
      row("var", "The variance.", ReduceOp::kVar),
      row("std", "The standard deviation.", ReduceOp::kStd),
      row("norm",
          "The root of the sum of the squares. From a group into an array: of all its members "
          "together, as float64.",
          ReduceOp::kNorm),
      row("min", "The smallest value; NaN if any is.", ReduceOp::kMin),
      row("max", "The largest value; NaN if any is.", ReduceOp::kMax),
      row("argmin", "The first place of min in its sub-array.", ReduceOp::kArgmin),
      row("argmax", "The first place of max in its sub-array.", ReduceOp::kArgmax),
      row("any", "Whether any value is nonzero.", ReduceOp::kAny),
      row("all", "Whether every value is nonzero.", ReduceOp::kAll),
      row("count_nonzero", "How many values are nonzero.", ReduceOp::kCountNonzero),
      {{"require_finite", "Fails the whole request if an input holds a NaN or an infinity.",
        kOneOrMore, kNone},
       RequireFiniteOp{},
       Inspection::kOnce},
      {{"matmul", "The matrix product, batched over the leading axes.", kTwo, kOne}, MatmulOp{}},
  };
}

Rows creation() {
  const AttributeInfo shape{"shape", kIntegers, "Required."};
  const AttributeInfo dtype{"dtype", kText, "By default int64 for integers, or else float64."};
  const AttributeInfo real_dtype{"dtype", kText, "By default float64."};
  const AttributeInfo seed{"seed", kInteger,
                           "Gives the same values on every device. By default random."};
  return {
      {{"full",
        "One value throughout.",
        kNone,
        kOne,
        {shape, {"fill_value", kReal, "Required."}, dtype}},
       ElementwiseOp{formulas::full}},
      {{"arange",
        "Evenly spaced values.",
        kNone,
        kOne,
        {{"start", kReal, "By default 0."},
         {"stop", kReal, "Required. Never reached."},
         {"step", kReal, "By default 1."},
         dtype}},
       ElementwiseOp{formulas::arange}},
      {{"random_uniform",
        "Random floats or integers, evenly spread.",
        kNone,
        kOne,
        {shape,
         {"low", kReal, "By default 0."},
         {"high", kReal, "By default 1. Never reached."},
         real_dtype,
         seed}},
       ElementwiseOp{formulas::random_uniform}},
      {{"random_normal",
        "Random floats, normally distributed.",
        kNone,
        kOne,
        {shape,
         {"loc", kReal, "The mean. By default 0."},
         {"scale", kReal, "The standard deviation. By default 1."},
         real_dtype,
         seed}},
       ElementwiseOp{formulas::random_normal}},
  };
}

Rows compression() {
  const AttributeInfo threshold{"threshold", kReal, "Required. A positive float32."};
  return {
      {{"encode_bitmap",
        "Gives a code of two bits for each element, and the residual.",
        kOne,
        {1, 2},
        {threshold}},
       CodeOp::kEncodeBitmap},
      {{"decode_bitmap", "Adds a bitmap code to the output, which starts as float32 zeros.", kOne,
        kOne},
       CodeOp::kDecodeBitmap,
       Inspection::kOnce},
      {{"encode_threshold",
        "Gives a code of the elements that reach a threshold, and the residual.",
        kOne,
        {1, 2},
        {threshold, {"max_entries", kInteger, "Sends only the first so many."}}},
       CodeOp::kEncodeThreshold,
       Inspection::kOnce},
      {{"decode_threshold", "Adds a threshold code to the output, which starts as float32 zeros.",
        kOne, kOne},
       CodeOp::kDecodeThreshold,
       Inspection::kOnce},
  };
}

Rows names_and_places() {
  return {
      {{"move", "Moves the inputs to the op's device. Their versions stay.", kOneOrMore, kNone},
       StoreOp::kMove},
      {{"rename", "Gives the input the output's name, replacing whatever had it.", kOne, kOne},
       StoreOp::kRename},
      {{"delete",
        "Deletes the inputs.",
        kOneOrMore,
        kNone,
        {{"missing_ok", kFlag, "Passes over names that do not exist."}}},
       StoreOp::kDelete},
  };
}

Rows make_table() {
  Rows table;
  const auto add = [&](const char* category, Rows rows) {
    for (OpDefinition& row : rows) {
      row.info.category = category;
      table.push_back(std::move(row));
    }
  };
  add("Across arrays", across_arrays());
  add("Whole models", whole_models());
  add("Elementwise, of x and y", functions_of(2));
  add("Elementwise, of x", functions_of(1));
  add("Other elementwise ops", other_elementwise());
  add("Layout", layout());
  add("Order", order());
  add("Reductions and products", reductions());
  add("Creation", creation());
  add("Compression", compression());
  add("Names and places", names_and_places());
  return table;
}

}  // namespace

std::span<const OpDefinition> op_table() {
  static const Rows table = make_table();
  return table;
}

}  // namespace tensorhold
