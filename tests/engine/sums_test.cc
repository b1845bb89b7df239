// One table of cases for `average` and `accumulate`, on every rig. Results must have the bits of
// the reference, and so the same bits on every device and route.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "tests/support/rig.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

struct Case {
  std::string op;
  Shape shape;
  std::size_t input_count;
  /// Multiples of 1/4, for which the integer reference is exact.
  Reals weights{};
  bool propagates = false;
  bool has_target = false;
  /// The first input is on the host, whatever the rig.
  bool involves_host = false;
};

std::vector<Case> case_table() {
  return {
      {"average", {}, 2},
      {"average", {0, 3}, 3},
      {"average", {1}, 1},
      {"average", {7, 5}, 3, {3, 0, 1.25}},
      {"average", {4099}, 8},
      {"average", {1031}, 5, {120, 80, 200, 7, 0.5}},
      {.op = "average", .shape = {3, 1001}, .input_count = 4, .propagates = true},
      {.op = "average",
       .shape = {1500},
       .input_count = 6,
       .propagates = true,
       .involves_host = true},
      {.op = "average", .shape = {301}, .input_count = 41, .propagates = true},
      {"accumulate", {2050}, 5},
      {.op = "accumulate", .shape = {0}, .input_count = 1, .has_target = true},
      {.op = "accumulate", .shape = {1033}, .input_count = 4, .has_target = true},
      {.op = "accumulate",
       .shape = {999},
       .input_count = 3,
       .weights = {-2, 0.25, 1.5},
       .has_target = true,
       .involves_host = true},
      {.op = "accumulate",
       .shape = {515},
       .input_count = 2,
       .weights = {1e9, -3},
       .has_target = true},
  };
}

/// One element of a sum: `(start + weights · terms) / divisor`.
struct Formula {
  long double start;
  const Reals& weights;
  Values terms;
  double divisor;

  template <class Sum>
  long double in_floats() const {
    auto sum = static_cast<Sum>(start);
    for (std::size_t k = 0; k < terms.size(); ++k) {
      sum += static_cast<Sum>(weights[k]) * static_cast<Sum>(terms[k]);
    }
    return sum / static_cast<Sum>(divisor);
  }

  __int128_t rounded_to_even() const {
    __int128_t quarters = static_cast<__int128_t>(start) * 4;
    for (std::size_t k = 0; k < terms.size(); ++k) {
      quarters += static_cast<__int128_t>(weights[k] * 4) * static_cast<__int128_t>(terms[k]);
    }
    const auto whole = static_cast<__int128_t>(divisor * 4);
    const __int128_t rest = ((quarters % whole) + whole) % whole;
    const __int128_t floor = (quarters - rest) / whole;
    return floor + (2 * rest > whole || (2 * rest == whole && floor % 2 != 0) ? 1 : 0);
  }

  long double in(Dtype dtype) const {
    return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) -> long double {
      if constexpr (FloatElement<T>) {
        return HalfFloat<T> ? in_floats<float>() : in_floats<double>();
      } else {
        return static_cast<std::conditional_t<std::integral<T>, T, bool>>(rounded_to_even());
      }
    });
  }
};

Array reference(const Case& c, const std::vector<Array>& inputs,
                const std::optional<Array>& target) {
  const bool is_average = c.op == "average";
  const ArrayType& type = target ? target->type() : inputs.front().type();
  const Reals weights = c.weights.empty() ? Reals(inputs.size(), 1) : c.weights;
  const double divisor = is_average ? std::accumulate(weights.begin(), weights.end(), 0.0) : 1;
  std::vector<Values> columns(inputs.size());
  std::ranges::transform(inputs, columns.begin(), values_of);

  Values result =
      target ? values_of(*target) : Values(type.element_count(), is_average ? -0.0 : 0.0);
  for (std::size_t i = 0; i < result.size(); ++i) {
    Formula formula{result[i], weights, {}, divisor};
    for (const Values& column : columns) formula.terms.push_back(column[i]);
    result[i] = formula.in(type.dtype());
  }
  return array_of(type, result);
}

class Sums : public RigTest {
 protected:
  /// Stores x0, x1, ... on the devices in turn.
  std::vector<Operand> spread(const std::vector<Array>& inputs, bool involves_host = false) {
    std::vector<Operand> names;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      names.emplace_back("x" + std::to_string(i));
      engine().put(*names.back().name(), inputs[i], involves_host && i == 0 ? "cpu" : device(i));
    }
    return names;
  }

  Array mean_of(const std::vector<Array>& inputs, Attributes attributes = {}) {
    engine().run_op({"average", spread(inputs), {"out"}, std::move(attributes)});
    return engine().get("out");
  }

  void check(const Case& c, Dtype input_dtype, Dtype target_dtype) {
    SCOPED_TRACE(c.op + " of " + std::to_string(c.input_count) + " " +
                 to_string(ArrayType(input_dtype, c.shape)) + " into " +
                 std::string(to_string(target_dtype)));
    std::vector<Array> inputs;
    while (inputs.size() < c.input_count)
      inputs.push_back(random_array({input_dtype, c.shape}, random_));
    std::optional<Array> target;
    engine().run(engine().remove({{"out"}, {.missing_ok = true}}));
    if (c.has_target) {
      engine().put("out", target.emplace(random_array({target_dtype, c.shape}, random_)),
                   device(2));
    }
    Op op{c.op, spread(inputs, c.involves_host), {"out"}};
    if (!c.weights.empty()) op.attributes["weights"] = c.weights;
    if (c.propagates) op.attributes["propagate"] = true;

    engine().run_op(op);

    const Array expected = reference(c, inputs, target);
    EXPECT_EQ(engine().get("out"), expected);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = *op.inputs[i].name();
      EXPECT_EQ(engine().get(name), c.propagates ? expected : inputs[i]) << name;
      EXPECT_EQ(engine().stat(name).device, c.involves_host && i == 0 ? "cpu" : device(i));
    }
  }

 private:
  std::mt19937_64 random_{2024};  // NOLINT(bugprone-random-generator-seed)
};

TEST_P(Sums, MatchTheReferenceInEveryDtype) {
  for (const Case& c : case_table()) {
    for (const Dtype dtype : kAllDtypes) check(c, dtype, dtype);
  }
}

TEST_P(Sums, AccumulateIntoEveryWiderTarget) {
  const Case c{.op = "accumulate", .shape = {277}, .input_count = 13, .has_target = true};
  for (const Dtype input : kAllDtypes) {
    for (const Dtype target : kAllDtypes) {
      if (target != input && promote(input, target) == target) check(c, input, target);
    }
  }
}

TEST_P(Sums, TakeThousandsOfInputs) {
  check({.op = "average", .shape = {70}, .input_count = 3001}, Dtype::kFloat32, Dtype::kFloat32);
}

TEST_P(Sums, DoNotOverflowFloat16OnTheWay) {
  const Array large = array_of({Dtype::kFloat16, {1}}, {40000});
  EXPECT_EQ(mean_of({large, large}), large);
}

TEST_P(Sums, RoundIntegerMeansHalfToEven) {
  EXPECT_EQ(mean_of({Array::of<std::int32_t>({0, 1, 2, -1, -2}),
                     Array::of<std::int32_t>({1, 2, 3, -2, -3})}),
            Array::of<std::int32_t>({0, 2, 2, -2, -2}));
}

TEST_P(Sums, ReturnEqualIntegersUnchangedWhateverTheWeights) {
  std::mt19937_64 random(7);  // NOLINT(bugprone-random-generator-seed)
  for (const Dtype dtype : kAllDtypes) {
    if (kind_of(dtype) == DtypeKind::kFloat || dtype == Dtype::kBool) continue;
    const Array x = random_array({dtype, {300}}, random);
    for (const Reals& weights :
         {Reals{0.1, 0.7, 1e-9}, Reals{1e300, 3e299, 1}, Reals{5e-324, 0, 0}}) {
      EXPECT_EQ(mean_of({x, x, x}, {{"weights", weights}}), x);
    }
  }
}

TEST_P(Sums, CareOnlyForTheRatiosOfWeights) {
  for (const double unit : {1e-320, 1.0, 5e307}) {
    EXPECT_EQ(mean_of({floats({4}), floats({8})}, {{"weights", Reals{3 * unit, unit}}}),
              floats({5}));
  }
}

TEST_P(Sums, MayNameAnArrayTwiceAndWriteOverIt) {
  spread({floats(std::vector<float>(500, 1)), floats(std::vector<float>(500, 4))});
  engine().run_op({"average", {"x0", "x1", "x0"}, {"x1"}, {{"propagate", true}}});
  engine().run_op({"accumulate", {"x0", "x1", "x0"}, {"x0"}});
  EXPECT_EQ(engine().get("x0"), floats(std::vector<float>(500, 8)));
  EXPECT_EQ(engine().get("x1"), floats(std::vector<float>(500, 2)));
}

TEST_P(Sums, ReportTheirRoute) {
  const Rig& rig = GetParam();
  const OpReport report =
      engine().run_op({"average",
                       spread(std::vector(4, floats(std::vector<float>(4096, 1)))),
                       {},
                       {{"propagate", true}}});

  // Each of four GPUs reads and writes its quarter of three other arrays.
  constexpr std::size_t kPairBytes = std::size_t{4} * 2 * 1024 * sizeof(float);
  const std::size_t peers = std::array{3U, 1U, 0U}.at(static_cast<std::size_t>(rig.links));
  const Route shared = std::array{Route::kPeer, Route::kMixed, Route::kStaged}.at(
      static_cast<std::size_t>(rig.links));
  const bool is_shared = rig.gpu_count == 4;
  const Route alone = rig.gpu_count == 0 ? Route::kHost : Route::kLocal;
  EXPECT_EQ(report.route, is_shared ? shared : alone);
  EXPECT_EQ(report.devices.size(), is_shared ? 4U : 1U);
  EXPECT_EQ(report.peer_bytes, is_shared ? peers * kPairBytes : 0);
  EXPECT_EQ(report.staged_bytes, is_shared ? (3 - peers) * kPairBytes : 0);
}

TEST_P(Sums, RunOnAnyDeviceThatTheyName) {
  const std::vector<Operand> inputs =
      spread({floats(std::vector<float>(5000, 1)), floats(std::vector<float>(5000, 2))});
  for (const std::string& name : engine().device_names()) {
    const OpReport report = engine().run_op({"average", inputs, {"out"}, {}, name});
    EXPECT_EQ(report.devices, std::vector{name});
    EXPECT_EQ(engine().stat("out").device, name);
    EXPECT_EQ(engine().get("out"), floats(std::vector<float>(5000, 1.5)));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Sums, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tensorhold::testing
