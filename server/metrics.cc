#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <exception>
#include <map>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/runtime/engine.h"

namespace tensorhold {
namespace {

constexpr auto kMethodNames = std::to_array<std::string_view>(
    {"Upload", "Download", "Execute", "Stat", "List", "Delete", "Wait", "OpenSession",
     "GetServerInfo", "ListOps", "Pipeline", "OpenUpload", "WriteStripe", "ReadStripe",
     "CopyStripe", "OpenSharedMemory", "Snapshot"});

/// Reads the engine's state at each scrape.
class EngineGauges final : public prometheus::Collectable {
 public:
  explicit EngineGauges(const Engine& engine) : engine_(engine) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    prometheus::Registry registry;
    const auto family = [&](const char* name, const char* help) -> auto& {
      return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    };
    const ServerInfo info = engine_.describe();
    family("tensorhold_build_info", "The server's release; always 1.")
        .Add({{"version", info.version}})
        .Set(1);
    family("tensorhold_arrays", "Stored arrays.")
        .Add({})
        .Set(static_cast<double>(info.array_count));

    auto& used = family("tensorhold_memory_used_bytes", "Memory that arrays take on a device.");
    auto& limit =
        family("tensorhold_memory_limit_bytes", "Memory that arrays may take on a device.");
    for (const DeviceInfo& device : info.devices) {
      used.Add({{"device", device.name}}).Set(static_cast<double>(device.memory_used_bytes));
      limit.Add({{"device", device.name}}).Set(static_cast<double>(device.memory_limit_bytes));
    }
    auto& links = family("tensorhold_link_info", "The state of each link between GPUs; always 1.");
    for (const auto& [device, peer, state] : info.links) {
      links.Add({{"device", device}, {"peer", peer}, {"state", std::string(to_string(state))}})
          .Set(1);
    }
    return registry.Collect();
  }

 private:
  const Engine& engine_;
};

/// Counters with two labels. Family::Add copies its labels under an exclusive lock, so each counter
/// is looked up there only once.
class CounterTable {
 public:
  CounterTable(prometheus::Registry& registry, const char* name, const char* help,
               const char* row_label, const char* column_label)
      : family_(prometheus::BuildCounter().Name(name).Help(help).Register(registry)),
        row_label_(row_label),
        column_label_(column_label) {}

  prometheus::Counter& at(std::string_view row, std::string_view column) {
    const Key key(row, column);
    {
      const std::shared_lock lock(mutex_);
      if (const auto found = counters_.find(key); found != counters_.end()) return *found->second;
    }
    prometheus::Counter& counter =
        family_.Add({{row_label_, key.first}, {column_label_, key.second}});
    const std::scoped_lock lock(mutex_);
    counters_.emplace(key, &counter);
    return counter;
  }

 private:
  using Key = std::pair<std::string, std::string>;

  prometheus::Family<prometheus::Counter>& family_;
  const char* row_label_;
  const char* column_label_;
  std::shared_mutex mutex_;
  std::map<Key, prometheus::Counter*> counters_;
};

}  // namespace

std::string_view to_string(Method method) {
  return kMethodNames.at(static_cast<std::size_t>(method));
}

struct Metrics::Series {
  // The exposer holds what it serves weakly.
  std::shared_ptr<EngineGauges> gauges;
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();

  CounterTable calls{*registry, "tensorhold_calls_total", "Finished gRPC calls.", "method", "code"};
  CounterTable ops{*registry, "tensorhold_ops_total", "Ops in requests that succeeded.", "op",
                   "route"};
  std::vector<prometheus::Histogram*> durations{};

  prometheus::Family<prometheus::Counter>& bytes =
      prometheus::BuildCounter()
          .Name("tensorhold_transfer_bytes_total")
          .Help("Array data moved by uploads, by downloads, and by ops between devices.")
          .Register(*registry);
  std::array<prometheus::Counter*, 4> transfers{
      &bytes.Add({{"path", "upload"}}), &bytes.Add({{"path", "download"}}),
      &bytes.Add({{"path", "shared_upload"}}), &bytes.Add({{"path", "shared_download"}})};
  prometheus::Counter& peer = bytes.Add({{"path", "peer"}});
  prometheus::Counter& staged = bytes.Add({{"path", "staged"}});

  std::unique_ptr<prometheus::Exposer> exposer{};
};

Metrics::Metrics(const Engine& engine) : series_(std::make_unique<Series>()) {
  series_->gauges = std::make_shared<EngineGauges>(engine);
  auto& durations = prometheus::BuildHistogram()
                        .Name("tensorhold_call_duration_seconds")
                        .Help("From the start of a gRPC call to its status.")
                        .Register(*series_->registry);
  const prometheus::Histogram::BucketBoundaries buckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03,
                                                           0.1,  0.3,  1,    3,    10,   30};
  for (const std::string_view method : kMethodNames) {
    series_->durations.push_back(&durations.Add({{"method", std::string(method)}}, buckets));
    series_->calls.at(method, "OK");  // A series that starts at 0 gives rate() its first call.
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
  series_->exposer->RegisterCollectable(series_->gauges);
  return series_->exposer->GetListeningPorts().front();
}

void Metrics::record_call(Method method, std::optional<ErrorCode> failure,
                          std::chrono::duration<double> duration) {
  series_->calls.at(to_string(method), failure ? to_string(*failure) : "OK").Increment();
  series_->durations.at(static_cast<std::size_t>(method))->Observe(duration.count());
}

void Metrics::record_op(const std::string& op, const OpReport& report) {
  series_->ops.at(op, to_string(report.route)).Increment();
  series_->peer.Increment(static_cast<double>(report.peer_bytes));
  series_->staged.Increment(static_cast<double>(report.staged_bytes));
}

void Metrics::record_transfer(Transfer transfer, std::size_t bytes) {
  series_->transfers.at(static_cast<std::size_t>(transfer))->Increment(static_cast<double>(bytes));
}

}  // namespace tensorhold
