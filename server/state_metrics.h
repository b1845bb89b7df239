#pragma once

#include <prometheus/collectable.h>

#include <vector>

#include "server/metrics.h"

namespace tensorhold {

/// The metrics that are read from the server's parts at each scrape.
class StateMetrics final : public prometheus::Collectable {
 public:
  explicit StateMetrics(Metrics::Sources sources) : sources_(sources) {}

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  Metrics::Sources sources_;
};

}  // namespace tensorhold
