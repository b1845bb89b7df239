// Commands share launches, and that changes no result.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "engine/core/name.h"
#include "tests/support/rig.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

using Model = std::map<std::string, Array>;

/// Members of every dtype, and of sizes on both sides of what a thread and a block take.
Model mixed_model(std::size_t members, std::mt19937_64& random) {
  const std::vector<Shape> shapes = {{},      {0},    {1},    {3},       {4},   {127},
                                     {7, 19}, {2048}, {2049}, {3, 1501}, {9001}};
  Model model;
  for (std::size_t i = 0; i < members; ++i) {
    const ArrayType type(kAllDtypes.at(i % kAllDtypes.size()), shapes[i % shapes.size()]);
    model.emplace(std::to_string(i), random_array(type, random));
  }
  return model;
}

void put_model(TestEngine& engine, const std::string& group, const Model& model,
               const std::string& device) {
  std::vector<ArraySpec> specs;
  std::vector<std::byte> bytes;
  for (const auto& [name, array] : model) {
    specs.push_back({group + name, array.type()});
    bytes.insert(bytes.end(), array.bytes().begin(), array.bytes().end());
  }
  engine.send(engine.declare_upload(specs, {device, group}), bytes);
}

Model get_model(TestEngine& engine, const std::string& group) {
  const Download download = engine.run(engine.download({group}));
  const std::vector<std::byte> bytes = read_all(download);
  Model model;
  auto next = bytes.begin();
  for (const ArrayInfo& info : download.arrays()) {
    const auto first =
        std::exchange(next, next + static_cast<std::ptrdiff_t>(info.type.size_bytes()));
    model.emplace(info.name.substr(group.size()), Array(info.type, {first, next}));
  }
  return model;
}

/// Ops on the groups "m/a/", "m/b/" and "m/c/", and the array "m/two".
std::vector<Op> ops_on_groups() {
  const std::vector<Operand> all = {"m/a/", "m/b/", "m/c/"};
  std::vector<Operand> many;
  many.reserve(100);
  for (std::size_t i = 0; i < 100; ++i) many.push_back(all[i * i % 7 % 3]);
  return {
      {"average", all, {"m/out/"}, {{"weights", Reals{1, 2, 0.5}}}},
      {"median", all, {"m/out/"}},
      {"median", {many.begin(), many.begin() + 12}, {"m/out/"}},
      {"trimmed_mean", {many.begin(), many.begin() + 40}, {"m/out/"}, {{"fraction", 0.25}}},
      {"median", many, {"m/out/"}},
      {"accumulate", {"m/a/", "m/b/"}, {"m/out/"}},
      {"accumulate", {"m/a/"}, {"m/wide/"}, {{"dtype", "float64"}, {"weights", 0.25}}},
      {"maximum", {"m/a/", "m/two"}, {"m/out/"}},
      {"less", {"m/a/", "m/b/"}, {"m/out/"}},
      {"cast", {"m/c/"}, {"m/out/"}, {{"dtype", "float16"}}},
      {"tanh", {"m/a/"}, {"m/out/"}},
      {"sum", {"m/a/"}, {"m/out/"}},
      {"std", {"m/b/"}, {"m/out/"}},
      {"count_nonzero", {"m/b/"}, {"m/out/"}},
      {"stack", all, {"m/out/"}, {{"axis", -1}}},
      {"concat", {many.begin(), many.begin() + 40}, {"m/out/"}},
      {"concat", {"m/a/", "m/c/"}, {"m/out/"}},
      {"split", {"m/out/"}, {"m/wide/", "m/out/"}},
      {"reshape", {"m/a/"}, {"m/out/"}, {{"shape", -1}}},
      {"cast", {"m/a/"}, {"m/real/"}, {{"dtype", "float32"}}},
      {"encode_bitmap", {"m/real/"}, {"m/code/", "m/wide/"}, {{"threshold", 0.5}}},
      {"decode_bitmap", {"m/code/"}, {"m/wide/"}},
      {"encode_threshold", {"m/real/"}, {"m/code/", "m/wide/"}, {{"threshold", 0.5}}},
      {"decode_threshold", {"m/code/"}, {"m/wide/"}},
      {"decode_threshold", {"m/code/"}, {"m/new/"}},
      {"add", {"m/a/", "m/b/"}, {"m/b/"}},
      {"average", all, {}, {{"propagate", true}}},
  };
}

/// The same op on one member of the groups, with "s/" in place of "m/".
Op on_member(Op op, const std::string& member) {
  for (auto* operands : {&op.inputs, &op.outputs}) {
    for (Operand& operand : *operands) {
      const std::string& name = *operand.name();
      operand = "s" + name.substr(1) + (is_group(name) ? member : "");
    }
  }
  return op;
}

/// Devices disagree on the bits of a NaN that an op makes.
bool are_alike(const Array& a, const Array& b) {
  const auto is_same = [](long double x, long double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  };
  return a.type() == b.type() && std::ranges::equal(values_of(a), values_of(b), is_same);
}

class Batches : public RigTest {};

INSTANTIATE_TEST_SUITE_P(On, Batches, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

TEST_P(Batches, GiveEachMemberWhatItWouldGetAlone) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const Model first = mixed_model(72, random);
  for (std::size_t turn = 0; const std::string name : {"a/", "b/", "c/"}) {
    const Model model = turn == 0 ? first : mixed_model(first.size(), random);
    for (const std::string side : {"m/", "s/"})
      put_model(engine(), side + name, model, device(turn));
    ASSERT_EQ(get_model(engine(), "m/" + name), model);
    ++turn;
  }
  for (const char* name : {"m/two", "s/two"})
    engine().put(name, Array::of<std::int8_t>({}, {2}), device(0));

  for (Op op : ops_on_groups()) {
    // Staged operands share no launch, and so many of them are slow to simulate.
    if (op.inputs.size() > 3 && GetParam().links != Links::kFull) continue;
    SCOPED_TRACE(fmt::format("{} of {}", op.name, op.inputs.size()));
    engine().run_op(op);
    for (const auto& [member, array] : first) engine().run_op(on_member(op, member));
    const std::string written = op.outputs.empty() ? "m/b/" : *op.outputs.front().name();
    const Model alone = get_model(engine(), "s" + written.substr(1));
    for (const auto& [member, array] : get_model(engine(), written)) {
      ASSERT_PRED2(are_alike, array, alone.at(member)) << member;
    }
  }
}

TEST_P(Batches, KeepTheOrderOfOpsThatDependOnEachOther) {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  constexpr std::size_t kArrays = 12;
  Model model;
  for (std::size_t i = 0; i < kArrays; ++i)
    model.emplace(std::to_string(i), random_array({Dtype::kInt64, {64}}, random));
  for (const char* side : {"m/", "s/"}) put_model(engine(), side, model, device(0));

  const auto any = [&] { return Operand("m/" + std::to_string(random() % kArrays)); };
  const auto half = [&] {
    return any().subscript({Range{16 * (random() % 3)}}).subscript({Range{0, 32}});
  };
  std::vector<Op> ops;
  for (int i = 0; i < 400; ++i) {
    switch (random() % 7) {
      case 0: ops.push_back({"accumulate", {any()}, {any()}}); break;
      case 1: ops.push_back({"median", {any(), any(), any()}, {any()}}); break;
      case 2:
        ops.push_back(
            {"sum", {any()}, {any().subscript({static_cast<std::int64_t>(random() % 64)})}});
        break;
      case 4: ops.push_back({"concat", {half(), half()}, {any()}}); break;
      case 5: ops.push_back({"reshape", {any()}, {any()}, {{"shape", 64}}}); break;
      case 3: ops.push_back({"add", {half(), half()}, {half()}}); break;
      default: ops.push_back({"subtract", {any(), any()}, {any()}});
    }
  }
  engine().run_request({ops});
  for (Op& op : ops) {
    for (auto* operands : {&op.inputs, &op.outputs}) {
      for (Operand& operand : *operands)
        operand = Operand("s" + operand.name()->substr(1)).with_view(operand.view());
    }
    engine().run_op(op);
  }
  EXPECT_EQ(get_model(engine(), "m/"), get_model(engine(), "s/"));
}

Model plain_model(std::size_t members, float value) {
  Model model;
  for (std::size_t i = 0; i < members; ++i) {
    const std::size_t size = i % 8 == 0 ? 2000 : 10 + (i % 7);
    model.emplace(std::to_string(i), i % 2 == 0 ? floats(std::vector<float>(size, value))
                                                : Array::of(std::vector<std::int32_t>(
                                                      size, static_cast<std::int32_t>(value))));
  }
  return model;
}

TEST(Launches, StayFewHoweverManyMembersAGroupHas) {
  const Simulator simulator({.gpu_count = 2});
  TestEngine engine(simulator, {});
  const auto count = [&](const auto& action) {
    const std::size_t before = simulator.commands_run();
    action();
    return simulator.commands_run() - before;
  };
  const Model model = plain_model(1000, 1);
  EXPECT_EQ(count([&] { put_model(engine, "a/", model, "sim:0"); }), 1U);
  EXPECT_EQ(count([&] { get_model(engine, "a/"); }), 1U);
  put_model(engine, "b/", model, "sim:0");
  put_model(engine, "far/", model, "sim:1");
  engine.put("factor", floats({2}), "cpu");

  const std::vector<Op> ops = {
      {"average", {"a/", "b/"}, {"out/"}},
      {"average", {"a/", "far/"}, {}, {{"propagate", true}}},
      {"accumulate", {"a/"}, {"b/"}},
      {"median", {"a/", "b/", "far/"}, {"out/"}},
      {"subtract", {"a/", "b/"}, {"out/"}},
      {"multiply", {"a/", "factor"}, {"out/"}},
      {"var", {"a/"}, {"out/"}},
      {"norm", {"a/"}, {"norm"}},
      {"clip_by_norm", {"a/"}, {"a/"}, {{"max_norm", 1.0}}},
      {"require_finite", {"a/"}},
      {"contribute", {"a/"}, {"sum/"}},
      {"running_mean", {"sum/"}, {"out/"}},
      {"concat", {"a/", "b/"}, {"out/"}},
      {"reshape", {"a/"}, {"out/"}, {{"shape", -1}}},
      {"cast", {"a/"}, {"out/"}, {{"dtype", "float32"}}},
      {"encode_threshold", {"out/"}, {"code/", "residual/"}, {{"threshold", 0.001}}},
      {"decode_threshold", {"code/"}, {"out/"}},
      {"encode_bitmap", {"out/"}, {"code/", "out/"}, {{"threshold", 0.001}}},
      {"decode_bitmap", {"code/"}, {"out/"}},
  };
  for (const Op& op : ops) EXPECT_LE(count([&] { engine.run_op(op); }), 5U) << op.name;
  EXPECT_EQ(count([&] { engine.run_op({"rename", {"a/"}, {"b/"}}); }), 0U);
}

TEST(HeadStart, LeavesTheOutputWholeIfALaterMemberIsRefused) {
  const Simulator simulator({});
  TestEngine engine(simulator, {});
  Model odd = plain_model(200, 3);
  odd.insert_or_assign("99", floats({1}));
  put_model(engine, "odd/", odd, "sim:0");
  Model renamed = plain_model(200, 3);
  renamed.emplace("00", renamed.extract("0").mapped());
  put_model(engine, "renamed/", renamed, "sim:0");
  put_model(engine, "a/", plain_model(200, 1), "sim:0");
  put_model(engine, "b/", plain_model(200, 3), "sim:0");
  put_model(engine, "out/", plain_model(200, 7), "sim:0");
  const std::size_t used = engine.memory_used();

  const std::size_t before = simulator.commands_run();
  expect_refusal("member '99'", [&] { engine.run_op({"average", {"a/", "odd/"}, {"out/"}}); });
  EXPECT_GT(simulator.commands_run(), before);
  expect_refusal("no member '0'",
                 [&] { engine.run_op({"average", {"a/", "renamed/"}, {"out/"}}); });
  EXPECT_EQ(get_model(engine, "out/"), plain_model(200, 7));

  engine.run_op({"average", {"a/", "b/"}, {"out/"}});
  EXPECT_EQ(get_model(engine, "out/"), plain_model(200, 2));
  EXPECT_EQ(engine.memory_used(), used);
}

}  // namespace
}  // namespace tensorhold::testing
