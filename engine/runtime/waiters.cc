#include "engine/runtime/waiters.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/running_sum.h"

namespace tensorhold {
namespace {

/// Contributions become the arrays that stand for them.
Expectation check_expectation(Expectation expectation) {
  const std::array counts = {expectation.groups, expectation.arrays, expectation.contributions};
  const auto given = std::ranges::count_if(counts, [](std::size_t count) { return count > 0; });
  if (given > 1) reject("a wait counts only one of groups, arrays and contributions");
  given == 0 ? check_name(expectation.name) : check_group_name(expectation.name);
  if (expectation.contributions > 0) {
    expectation.name = RunningSum(expectation.name).weights;
    expectation.arrays = std::exchange(expectation.contributions, 0);
  }
  return expectation;
}

}  // namespace

struct Waiters::Waiter {
  Expectation expectation;
  Done done;
  std::promise<Arrival> outcome{};
  /// Where it is in `waiting_`, while it is.
  std::optional<ByName::iterator> entry{};
  /// Destroying this waits for a call of it, which takes the mutex; so only workers destroy
  /// waiters.
  std::optional<std::stop_callback<std::function<void()>>> on_stop{};
};

void Waiters::add(Expectation expectation, const std::stop_token& stop, Done done) {
  const auto waiter = std::make_shared<Waiter>();
  waiter->expectation = check_expectation(std::move(expectation));
  waiter->done = std::move(done);
  const auto cancel = [this](Waiter& cancelled) {
    if (!cancelled.entry) return;
    cancelled.outcome.set_exception(
        std::make_exception_ptr(Error(ErrorCode::kCancelled, "the wait was cancelled")));
    dismiss(*cancelled.entry);
  };
  waiter->on_stop.emplace(stop, [this, cancel, own = waiter.get()] {
    const std::scoped_lock lock(mutex_);
    cancel(*own);
  });

  const std::scoped_lock lock(mutex_);
  const auto entry = waiting_.emplace(waiter->expectation.name, waiter);
  waiter->entry = entry;
  look_at(entry);
  if (stop.stop_requested()) cancel(*waiter);
}

void Waiters::notify(const NameSet& written) noexcept {
  const std::scoped_lock lock(mutex_);
  std::string_view before;
  for (const std::string_view name : written.names()) {
    if (waiting_.empty()) return;
    // The groups around the name, except those that were also around the one before.
    for (std::size_t end = name.find('/'); end < name.size() - 1; end = name.find('/', end + 1)) {
      const std::string_view group = name.substr(0, end + 1);
      if (before.starts_with(group)) continue;
      for (auto [entry, last] = waiting_.equal_range(group); entry != last;) entry = look_at(entry);
    }
    for (auto entry = waiting_.lower_bound(name);
         entry != waiting_.end() && covers(name, entry->first);) {
      entry = look_at(entry);
    }
    before = name;
  }
}

Waiters::ByName::iterator Waiters::look_at(ByName::iterator entry) noexcept {
  Waiter& waiter = *entry->second;
  try {
    std::optional<Arrival> arrival = store_.look_for(waiter.expectation);
    if (!arrival) return std::next(entry);
    waiter.outcome.set_value(std::move(*arrival));
  } catch (const std::exception&) {
    waiter.outcome.set_exception(std::current_exception());
  }
  return dismiss(entry);
}

Waiters::ByName::iterator Waiters::dismiss(ByName::iterator entry) noexcept {
  std::shared_ptr<Waiter> waiter = std::move(entry->second);
  waiter->entry.reset();
  const auto next = waiting_.erase(entry);
  workers_.post([waiter = std::move(waiter)] { waiter->done(waiter->outcome.get_future()); });
  return next;
}

}  // namespace tensorhold
