#pragma once

#include <string>

namespace tensorhold {

/// The parts of a running sum.
struct RunningSum {
  explicit RunningSum(const std::string& name)
      : sums(name + "sum/"),
        dtypes(name + "dtypes/"),
        weights(name + "weights/"),
        total(name + "total") {}

  /// The float64 sum of each member.
  std::string sums;
  /// An empty array with the dtype of each member.
  std::string dtypes;
  /// The weight of each contributor.
  std::string weights;
  std::string total;
};

}  // namespace tensorhold
