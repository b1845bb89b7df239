#include "engine/runtime/tenure.h"

#include <algorithm>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

using Seconds = std::chrono::duration<double>;

/// The clock counts to 292 years.
constexpr Seconds kMaxTimeToLive = std::chrono::years(100);

template <class Index, class Key>
void remove_entry(Index& index, Key key, std::string_view name) {
  if (const auto found = index.find(std::pair(key, name)); found != index.end()) index.erase(found);
}

}  // namespace

WallTime WallClock::to_wall_time(Clock::time_point time) const {
  return date_ + std::chrono::ceil<WallTime::duration>(time - now_);
}

Clock::time_point WallClock::from_wall_time(WallTime time) const {
  const auto century = std::chrono::ceil<WallTime::duration>(kMaxTimeToLive);
  return now_ + (std::clamp(time, date_ - century, date_ + century) - date_);
}

void Tenure::check(const Lifetime& lifetime) {
  const double seconds = lifetime.ttl_seconds.value_or(1);
  if (seconds > 0 && seconds <= kMaxTimeToLive.count()) return;
  reject("the time to live is {} seconds, but must be positive and within a century", seconds);
}

Tenure Tenure::from_now(const Lifetime& lifetime) {
  Tenure tenure{.session = lifetime.session};
  if (lifetime.ttl_seconds) {
    tenure.expiry =
        Clock::now() + std::chrono::ceil<Clock::duration>(Seconds(*lifetime.ttl_seconds));
  }
  return tenure;
}

void describe_tenure(Tenure tenure, ArrayInfo& info) {
  info.scratch = tenure.session != 0;
  info.ttl_seconds.reset();
  if (tenure.expires())
    info.ttl_seconds = std::max(Seconds(tenure.expiry - Clock::now()).count(), 0.0);
}

void TenureIndex::add(const std::string& name, Tenure tenure) {
  if (tenure.expires()) by_expiry_.emplace(tenure.expiry, name);
  if (tenure.session != 0) by_session_.emplace(tenure.session, name);
}

void TenureIndex::remove(std::string_view name, Tenure tenure) noexcept {
  if (tenure.expires()) remove_entry(by_expiry_, tenure.expiry, name);
  if (tenure.session != 0) remove_entry(by_session_, tenure.session, name);
}

void TenureIndex::merge(TenureIndex& other) noexcept {
  by_expiry_.merge(other.by_expiry_);
  by_session_.merge(other.by_session_);
}

std::optional<Clock::time_point> TenureIndex::first_expiry() const {
  return by_expiry_.empty() ? std::nullopt : std::optional(by_expiry_.begin()->first);
}

std::vector<std::string> TenureIndex::expired_by(Clock::time_point time) const {
  std::vector<std::string> names;
  for (auto it = by_expiry_.begin(); it != by_expiry_.end() && it->first <= time; ++it) {
    names.push_back(it->second);
  }
  return names;
}

std::vector<std::string> TenureIndex::in_session(SessionId session) const {
  std::vector<std::string> names;
  for (auto it = by_session_.lower_bound(std::pair(session, std::string_view()));
       it != by_session_.end() && it->first == session; ++it) {
    names.push_back(it->second);
  }
  return names;
}

}  // namespace tensorhold
