// How long stored arrays stay.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/request.h"

namespace tensorhold {

/// A change of the date must not take an array away.
using Clock = std::chrono::steady_clock;

/// For times that outlast the process.
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

/// Converts by one reading of both clocks, so that equal times stay equal.
class WallClock {
 public:
  WallTime to_wall_time(Clock::time_point time) const;

  /// A time that is over a century away becomes one that is a century away.
  Clock::time_point from_wall_time(WallTime time) const;

  Clock::time_point now() const { return now_; }

 private:
  WallTime date_ = std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now());
  Clock::time_point now_ = Clock::now();
};

/// A Lifetime that has begun.
struct Tenure {
  /// Refuses a time to live that is not positive, or beyond a century.
  static void check(const Lifetime& lifetime);

  /// For a checked lifetime.
  static Tenure from_now(const Lifetime& lifetime);

  bool is_limited() const { return expires() || session != 0; }
  bool expires() const { return expiry != Clock::time_point::max(); }

  Clock::time_point expiry = Clock::time_point::max();
  SessionId session = 0;
};

/// Fills in the part of `info` that says how long the array stays.
void describe_tenure(Tenure tenure, ArrayInfo& info);

/// The names of the arrays that have limited tenures.
class TenureIndex {
 public:
  void add(const std::string& name, Tenure tenure);

  // These two allocate nothing.
  void remove(std::string_view name, Tenure tenure) noexcept;
  void merge(TenureIndex& other) noexcept;

  std::optional<Clock::time_point> first_expiry() const;
  std::vector<std::string> expired_by(Clock::time_point time) const;
  std::vector<std::string> in_session(SessionId session) const;

 private:
  /// Lets a name be looked up without a copy of it.
  struct Order {
    using is_transparent = void;

    bool operator()(const auto& a, const auto& b) const {
      return a.first != b.first ? a.first < b.first : a.second < b.second;
    }
  };

  std::set<std::pair<Clock::time_point, std::string>, Order> by_expiry_;
  std::set<std::pair<SessionId, std::string>, Order> by_session_;
};

}  // namespace tensorhold
