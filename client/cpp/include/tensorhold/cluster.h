// Ops across several servers.
//
//   tensorhold::Cluster cluster({"a:50051", "b:50051", "c:50051"});
//   cluster.average("model/", {120, 80, 200});  // Every server now holds the mean.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorhold/client.h"

namespace tensorhold {

/// How a collective ran.
struct CollectiveReport {
  /// Of the output on each server.
  std::vector<Version> versions;
  /// "nccl" or "gloo".
  std::string library;
  /// Why NCCL cannot be used, if it has been tried.
  std::string fallback;
};

/// Which value a server has after a collective has failed. Either is whole.
enum class Outcome : std::uint8_t { kOld, kNew, kUnknown };

class ClusterError : public Error {
 public:
  ClusterError(const Error& error, std::vector<Outcome> outcomes)
      : Error(error), outcomes_(std::make_shared<std::vector<Outcome>>(std::move(outcomes))) {}

  /// For each server. That of one which has not answered is unknown.
  const std::vector<Outcome>& outcomes() const { return *outcomes_; }

 private:
  /// Shared, so that copying the error cannot throw.
  std::shared_ptr<const std::vector<Outcome>> outcomes_;
};

/// Servers that exchange arrays directly. They are introduced on first use, and again after a
/// failure, which is a ClusterError. Nothing is retried. Copies share it; threads take turns.
///
/// Each op takes an array or a group. Without an output, the result replaces it on every server.
class Cluster {
 public:
  using Output = std::optional<std::string>;

  /// Without a timeout, a call may take 60 seconds.
  explicit Cluster(const std::vector<std::string>& addresses, const ClientOptions& options = {});

  /// A client of each server, in the order of their addresses.
  const std::vector<Client>& servers() const;

  /// With a weight for each server, or none.
  CollectiveReport average(const std::string& name, const Output& output = {},
                           Reals weights = {}) const;

  /// The same for the sum.
  CollectiveReport accumulate(const std::string& name, const Output& output = {},
                              Reals weights = {}) const;

  /// Only the server at the place `source` need have the arrays.
  CollectiveReport broadcast(const std::string& name, const Output& output = {},
                             std::size_t source = 0) const;

  /// Joins the servers' arrays in their order.
  CollectiveReport concat(const std::string& name, const Output& output = {},
                          std::int64_t axis = 0) const;

  /// Any of them, by name.
  CollectiveReport run(std::string op, const std::string& name, const Output& output = {},
                       Attributes attributes = {}) const;

 private:
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace tensorhold
