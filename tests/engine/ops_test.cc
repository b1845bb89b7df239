// Each family of ops on every rig, with its operands spread over the devices, against the same
// request on the host alone. tests/end_to_end compares the host with NumPy.
#include <functional>
#include <map>

#include "tests/support/rig.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

using Arrays = std::map<std::string, Array>;

Arrays make_inputs(Dtype dtype) {
  std::mt19937_64 random(static_cast<unsigned>(dtype));
  Arrays arrays;
  for (const char* name : {"a", "b", "c", "target"})
    arrays.emplace(name, random_array({dtype, {67, 36}}, random));
  arrays.emplace("row", random_array({dtype, {36}}, random));
  arrays.emplace("long", random_array({dtype, {2, 20'001}}, random));
  arrays.emplace("picks", Array::of<std::int32_t>({3, -1, 3, 0}));
  return arrays;
}

/// Each is exact, and makes no new NaNs that last, whose bits would depend on the processor.
std::vector<Op> make_ops(Dtype dtype) {
  const Operand a("a");
  const Operand block = Operand("target").subscript({Range{1, 37}, Range{.step = -1}});
  const Attributes along_rows{{"axes", 1}};
  const Attributes along_columns{{"axes", 0}};
  std::vector<Op> ops = {
      {"less", {"a", "row"}, {"tmp/mask"}},
      {"where", {"tmp/mask", "b", Operand("c").subscript({Range{.step = -1}})}, {"chosen"}},
      {"copy", {Operand("b").subscript({Range{0, 36}}).transpose()}, {block}},
      {"copy", {Operand("target").subscript({Range{0, 36}})}, {block}},
      {"concat",
       {"a", Operand("b").subscript({Ellipsis{}, Range{0, 3}}), "c"},
       {"joined"},
       {{"axis", 1}}},
      {"split", {"joined"}, {"left", "right"}, {{"axis", 1}, {"sizes", Integers{5, 70}}}},
      {"tear", {"c"}, {"columns/"}, along_columns},
      {"take", {"b", "picks"}, {"taken"}, {{"axis", 1}}},
      {"shuffle", {"a", "b"}, {"a", "b"}, {{"seed", 5}}},
      {"sort", {"c"}, {"sorted"}, along_columns},
      {"sort", {"long"}, {"sorted_long"}, {{"descending", true}}},
      {"less", {"long", "sorted_long"}, {"tmp/has_risen"}},
      {"count_nonzero", {"tmp/has_risen"}, {"risen"}},
      {"sort_by_key", {"long", "sorted_long"}, {"keys", "values"}, along_rows},
      {"top_k", {a.transpose()}, {"top", "places"}, {{"k", 3}}},
      {"median", {"a", "b", "c"}, {"median"}},
      {"trimmed_mean", std::vector<Operand>(120, "row"), {"trimmed"}, {{"fraction", 0.49}}},
      {"argmax", {"long"}, {"argmax"}, along_rows},
      {"count_nonzero", {"a"}, {"counts"}, along_columns},
      {"matmul", {"tmp/mask", Operand("tmp/mask").transpose()}, {"reached"}},
      {"random_normal", {}, {"tmp/noise"}, {{"shape", Integers{40'001}}, {"seed", 1}}},
      {"encode_threshold", {"tmp/noise"}, {"entries", "residual"}, {{"threshold", 1.5}}},
      {"decode_threshold", {"entries"}, {"residual"}},
      {"encode_bitmap", {"residual"}, {"bits", "residual"}, {{"threshold", 1}}},
      {"decode_bitmap", {"bits"}, {"decoded"}},
      {"require_finite", {"decoded", "residual"}},
  };
  if (!is_float(dtype)) {
    ops.push_back({"multiply", {"a", "b"}, {"a"}});
    ops.push_back({"sum", {"long"}, {"sum"}});
    ops.push_back({"matmul", {a.transpose(), "b"}, {"product"}});
  }
  return ops;
}

using Ops = RigTest;

TEST_P(Ops, AverageAGroupOfManyMembers) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  Request one_by_one;
  for (std::size_t i = 0; i < 70; ++i) {
    const Dtype dtype = i < 40 ? Dtype::kFloat32 : kAllDtypes.at(i % kAllDtypes.size());
    const std::string member = std::to_string(i);
    for (const std::string group : {"a/", "b/"}) {
      engine().put(group + member,
                   random_array({dtype, {static_cast<std::int64_t>(i * i)}}, random),
                   device(i % 9 == 0 ? random() : 0));
    }
    one_by_one.ops.push_back(
        {"average", {"a/" + member, "b/" + member}, {"c/" + member}, {{"weights", Reals{3, 1}}}});
  }
  engine().run_request(one_by_one);
  engine().run_op({"average", {"a/", "b/"}, {"a/"}, {{"weights", Reals{3, 1}}}});
  for (int i = 0; i < 70; ++i)
    EXPECT_EQ(engine().get("a/" + std::to_string(i)), engine().get("c/" + std::to_string(i))) << i;
}

TEST_P(Ops, GiveTheBitsOfTheHostWhereverTheirOperandsAre) {
  std::size_t turn = 0;
  for (const Dtype dtype : {Dtype::kBool, Dtype::kInt16, Dtype::kUint64, Dtype::kBFloat16,
                            Dtype::kFloat32, Dtype::kFloat64}) {
    SCOPED_TRACE(to_string(dtype));
    TestEngine reference;
    for (const auto& [name, array] : make_inputs(dtype)) {
      reference.put(name, array);
      ++turn;
      engine().put(name, array, turn % 5 == 0 ? "cpu" : device(turn));
    }
    Request request{make_ops(dtype), {"tmp/"}};
    reference.run_request(request);
    for (Op& op : request.ops) op.device = ++turn % 3 == 0 ? device(turn) : "";
    engine().run_request(request);

    ASSERT_EQ(engine().names(), reference.names());
    for (const std::string& name : reference.names())
      EXPECT_EQ(engine().get(name), reference.get(name)) << name;
    engine().run(engine().remove({engine().names()}));
    EXPECT_EQ(engine().memory_used(), 0U);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Ops, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tensorhold::testing
