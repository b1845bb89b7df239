#include "tests/support/random_client.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <memory>
#include <mutex>

#include "engine/runtime/array_tape.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kGroups = 8;

/// The members `bias` and `weights`.
constexpr std::int64_t kBiasWords = 48;
constexpr std::int64_t kGroupWords = 2048;

using State = History::State;

std::string group_name(std::size_t index) { return fmt::format("group{}/", index); }

std::int32_t wrapped_sum(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>(std::int64_t{a} + b);
}

Words zip(const Words& a, const Words& b, std::int32_t (*function)(std::int32_t, std::int32_t)) {
  Words result(a.size());
  std::ranges::transform(a, b, result.begin(), function);
  return result;
}

}  // namespace

std::span<const RandomClient::Action> RandomClient::actions() {
  using C = RandomClient;
  static constexpr std::array kActions = {
      &C::put,         &C::abandon_upload,   &C::compare_and_swap, &C::read,
      &C::capture,     &C::accumulate_twice, &C::combine,          &C::write_view,
      &C::swap,        &C::average_in_place, &C::replace,          &C::move,
      &C::fail_halfway};
  return kActions;
}

void RandomClient::fill() {
  for (std::size_t i = 0; i < kGroups; ++i) upload(group_name(i), any_words(), {});
}

void RandomClient::act(std::size_t action, std::stop_token stop) try {
  stop_ = std::move(stop);
  (this->*actions()[action])();
} catch (const Error& error) {
  constexpr std::array kExplained = {ErrorCode::kUnavailable, ErrorCode::kResourceExhausted,
                                     ErrorCode::kCancelled, ErrorCode::kDataLoss,
                                     ErrorCode::kAborted};
  EXPECT_EQ(std::ranges::count(kExplained, error.code()), 1) << error.what();
}

void RandomClient::audit(bool may_be_damaged) {
  EXPECT_EQ(engine_.names().size(), 2 * kGroups);
  for (std::size_t i = 0; i < kGroups; ++i) {
    try {
      download(group_name(i));
    } catch (const Error& error) {
      EXPECT_TRUE(may_be_damaged && error.code() == ErrorCode::kDataLoss) << error.what();
    }
  }
}

void RandomClient::put() { upload(any_group(), any_words(), {.device = any_device()}); }

void RandomClient::abandon_upload() {
  const Upload abandoned = declare(any_group(), {.device = any_device()});
  const Words words(kGroupWords / 2);
  Stripe(abandoned.cargo()).write(ReadableTape(std::as_bytes(std::span(words))));
}

void RandomClient::compare_and_swap() {
  const std::string group = any_group();
  auto [version, words] = download(group);
  const Words before = words;
  std::ranges::reverse(words);
  history_.saw(upload(group, words, {.preconditions = {{group, version}}}) - 1, group, before);
}

void RandomClient::read() { download(any_group()); }

void RandomClient::capture() {
  const Store::Capture captured = engine_.capture();
  ASSERT_EQ(captured.arrays.size(), 2 * kGroups);
  for (std::size_t i = 0; i < kGroups; ++i) {
    const DeviceArray& bias = captured.arrays[2 * i].second.array;
    const DeviceArray& weights = captured.arrays[(2 * i) + 1].second.array;
    if (bias.buffer->damaged || weights.buffer->damaged) continue;
    Words words(kGroupWords);
    ArrayTape(engine_.machine(), {bias, weights}).read(0, std::as_writable_bytes(std::span(words)));
    history_.saw(captured.version, group_name(i), std::move(words));
  }
}

void RandomClient::accumulate_twice() {
  const auto [a, b] = two_groups();
  execute({{"accumulate", {a}, {b}}, {"accumulate", {b}, {a}}}, [a = a, b = b](State& state) {
    state.at(b) = zip(state.at(a), state.at(b), wrapped_sum);
    state.at(a) = zip(state.at(a), state.at(b), wrapped_sum);
  });
}

void RandomClient::combine() {
  const auto [a, b] = two_groups();
  const std::string result = any_group();
  execute({{"add", {a, b}, {result}, {}, any_device()}}, [a = a, b = b, result](State& state) {
    state.at(result) = zip(state.at(a), state.at(b), wrapped_sum);
  });
}

void RandomClient::write_view() {
  const auto [from, to] = two_groups();
  const Operand view = Operand(to + "weights").subscript({Range{0, 2 * kBiasWords, 2}});
  execute({{"copy", {from + "bias"}, {view}}}, [from = from, to = to](State& state) {
    for (std::int64_t i = 0; i < kBiasWords; ++i)
      state.at(to)[kBiasWords + (2 * i)] = state.at(from)[i];
  });
}

void RandomClient::average_in_place() {
  const auto [a, b] = two_groups();
  execute({{"average", {a, b}, {}, {{"propagate", true}}}}, [a = a, b = b](State& state) {
    state.at(a) = state.at(b) = zip(state.at(a), state.at(b), [](std::int32_t x, std::int32_t y) {
      return static_cast<std::int32_t>(std::nearbyint((static_cast<double>(x) + y) / 2));
    });
  });
}

void RandomClient::swap() {
  const auto [a, b] = two_groups();
  execute({{"rename", {a}, {"spare/"}}, {"rename", {b}, {a}}, {"rename", {"spare/"}, {b}}},
          [a = a, b = b](State& state) { std::swap(state.at(a), state.at(b)); });
}

void RandomClient::replace() {
  const auto [from, to] = two_groups();
  execute({{"delete", {to}}, {"sort", {from}, {to}}}, [from = from, to = to](State& state) {
    Words& words = state.at(to) = state.at(from);
    std::sort(words.begin(), words.begin() + kBiasWords);
    std::sort(words.begin() + kBiasWords, words.end());
  });
}

void RandomClient::move() {
  const Op op{.name = "move", .inputs = {any_group()}, .device = any_device()};
  if (!op.device.empty()) submit(engine_.execute({.ops = {op}}, stop_));
}

/// The index is found to be out of range only once the first op has run.
void RandomClient::fail_halfway() try {
  const auto [a, b] = two_groups();
  const Array index = Array::of<std::int64_t>({kGroupWords});
  execute({{"accumulate", {a}, {b}}, {"take", {b + "bias", index}, {a + "bias"}}},
          [](State& /*state*/) { ADD_FAILURE() << "an index was out of range"; });
} catch (const Error& error) {
  if (error.code() != ErrorCode::kInvalidArgument) throw;
}

std::string RandomClient::any_group() { return group_name(random_() % kGroups); }

std::pair<std::string, std::string> RandomClient::two_groups() {
  const std::size_t first = random_() % kGroups;
  return {group_name(first), group_name((first + 1 + (random_() % (kGroups - 1))) % kGroups)};
}

std::string RandomClient::any_device() {
  const std::vector<std::string> names = engine_.device_names();
  const std::size_t index = random_() % (names.size() + 1);
  return index < names.size() ? names[index] : "";
}

Words RandomClient::any_words() {
  Words words(kGroupWords);
  std::ranges::generate(words, [this] { return static_cast<std::int32_t>(random_()); });
  return words;
}

Upload RandomClient::declare(const std::string& group, PutOptions options) {
  options.replace_group = group;
  Upload declared = engine_.declare_upload(
      {{group + "bias", ArrayType(Dtype::kInt32, {kBiasWords})},
       {group + "weights", ArrayType(Dtype::kInt32, {kGroupWords - kBiasWords})}},
      std::move(options));
  declared.allocate();
  return declared;
}

Version RandomClient::upload(const std::string& group, const Words& words, PutOptions options) {
  Upload declared = declare(group, std::move(options));
  {
    Stripe stripe(declared.cargo());
    stripe.write(ReadableTape(std::as_bytes(std::span(words))));
    stripe.finish();
  }
  const Version version = submit(engine_.finish_upload(std::move(declared), stop_));
  history_.wrote(version, [group, words](State& state) { state[group] = words; });
  return version;
}

std::pair<Version, Words> RandomClient::download(const std::string& group) {
  // It must see every write that was reported before it began.
  const Version floor = history_.latest();
  const Download opened = submit(engine_.download({group}, stop_));
  const Version version = std::ranges::max(opened.arrays(), {}, &ArrayInfo::version).version;
  Words words(opened.cargo()->size() / sizeof(std::int32_t));
  Stripe(opened.cargo()).read(std::as_writable_bytes(std::span(words)));
  history_.saw(std::max(version, floor), group, words);
  return {version, std::move(words)};
}

void RandomClient::execute(std::vector<Op> ops, History::Effect effect) {
  history_.wrote(submit(engine_.execute({std::move(ops)}, stop_)).version, std::move(effect));
}

template <class T>
T RandomClient::submit(Task<T> task) {
  const auto promise = std::make_shared<std::promise<std::future<T>>>();
  std::future<std::future<T>> outcome = promise->get_future();
  engine_.submit(std::move(task),
                 [promise](std::future<T> result) { promise->set_value(std::move(result)); });
  return outcome.get().get();
}

}  // namespace tensorhold::testing
