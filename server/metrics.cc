#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <atomic>
#include <exception>
#include <vector>

#include "engine/core/fail.h"
#include "server/state_metrics.h"

namespace tensorhold {
namespace {

/// gRPC's, where OK is 0.
constexpr std::size_t kCodeCount = static_cast<std::size_t>(ErrorCode::kUnauthenticated) + 1;

constexpr std::array kCodesOfAlerts = {ErrorCode::kResourceExhausted, ErrorCode::kInternal,
                                       ErrorCode::kUnavailable, ErrorCode::kDataLoss};

}  // namespace

struct Metrics::Series {
  /// Family::Add copies its labels under a lock, so each counter is looked up there only once.
  prometheus::Counter& calls_of(Method method, std::optional<ErrorCode> failure) {
    auto& known = calls.at(static_cast<std::size_t>(method))
                      .at(failure ? static_cast<std::size_t>(*failure) : 0);
    if (known == nullptr) {
      known = &call_family.Add({{"method", std::string(to_string(method))},
                                {"code", std::string(failure ? to_string(*failure) : "OK")}});
    }
    return *known;
  }

  // The exposer holds what it serves weakly.
  std::shared_ptr<StateMetrics> state;
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();

  prometheus::Family<prometheus::Counter>& call_family = prometheus::BuildCounter()
                                                             .Name("tensorhold_calls_total")
                                                             .Help("Finished gRPC calls.")
                                                             .Register(*registry);
  std::array<std::array<std::atomic<prometheus::Counter*>, kCodeCount>, kMethodNames.size()>
      calls{};
  std::vector<prometheus::Histogram*> durations{};

  std::unique_ptr<prometheus::Exposer> exposer{};
};

Metrics::Metrics(Sources sources) : series_(std::make_unique<Series>()) {
  series_->state = std::make_shared<StateMetrics>(sources);
  auto& durations = prometheus::BuildHistogram()
                        .Name("tensorhold_call_duration_seconds")
                        .Help("From the start of a gRPC call to its status.")
                        .Register(*series_->registry);
  const prometheus::Histogram::BucketBoundaries buckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                                           0.1,  0.3,  1,    3,    10,   30};
  for (std::size_t i = 0; i < kMethodNames.size(); ++i) {
    series_->durations.push_back(
        &durations.Add({{"method", std::string(kMethodNames.at(i))}}, buckets));
    // A series that starts at 0 gives rate(), and so an alert, its first call.
    series_->calls_of(static_cast<Method>(i), std::nullopt);
    for (const ErrorCode code : kCodesOfAlerts) series_->calls_of(static_cast<Method>(i), code);
  }
}

Metrics::~Metrics() = default;

int Metrics::serve(const std::string& address) {
  try {
    series_->exposer = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    fail(ErrorCode::kUnavailable,
         "cannot serve metrics on {}: the port is taken, or the address is not this machine's",
         address);
  }
  series_->exposer->RegisterCollectable(series_->registry);
  series_->exposer->RegisterCollectable(series_->state);
  return series_->exposer->GetListeningPorts().front();
}

void Metrics::record_call(Method method, std::optional<ErrorCode> failure,
                          std::chrono::duration<double> duration) {
  series_->calls_of(method, failure).Increment();
  series_->durations.at(static_cast<std::size_t>(method))->Observe(duration.count());
}

}  // namespace tensorhold
