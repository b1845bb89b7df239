#include "server/state_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <string>

#include "engine/runtime/engine.h"
#include "server/admission.h"
#include "server/snapshots.h"

namespace tensorhold {
namespace {

/// Adds a value to a series, and makes the series and its family if need be.
class Scrape {
 public:
  void gauge(const char* name, const char* help, auto value,
             const prometheus::Labels& labels = {}) {
    add(prometheus::BuildGauge().Name(name).Help(help), static_cast<double>(value), labels);
  }

  void counter(const char* name, const char* help, auto value,
               const prometheus::Labels& labels = {}) {
    add(prometheus::BuildCounter().Name(name).Help(help), static_cast<double>(value), labels);
  }

  std::vector<prometheus::MetricFamily> families() const { return registry_.Collect(); }

 private:
  void add(auto& family, double value, const prometheus::Labels& labels) {
    family.Register(registry_).Add(labels).Increment(value);
  }

  prometheus::Registry registry_;
};

void add_hardware(Scrape& scrape, const ServerInfo& info) {
  scrape.gauge("tensorhold_build_info", "The server's release; always 1.", 1,
               {{"version", info.version}});
  for (const DeviceInfo& device : info.devices) {
    scrape.gauge("tensorhold_memory_used_bytes", "Memory that counts against a device's limit.",
                 device.memory_used_bytes, {{"device", device.name}});
    scrape.gauge("tensorhold_memory_limit_bytes", "Memory that may be used on a device.",
                 device.memory_limit_bytes, {{"device", device.name}});
  }
  for (const auto& [device, peer, state] : info.links) {
    scrape.gauge("tensorhold_link_info", "The state of each link between GPUs; always 1.", 1,
                 {{"device", device}, {"peer", peer}, {"state", std::string(to_string(state))}});
  }
}

void add_activity(Scrape& scrape, const Stats& stats) {
  for (const auto& [path, size] : stats.bytes_by_path) {
    scrape.counter("tensorhold_transfer_bytes_total", "Data of arrays that has moved.", size,
                   {{"path", path}});
  }
  scrape.counter("tensorhold_spilled_bytes_total", "Arrays moved from a full GPU to the host.",
                 stats.spilled_bytes);
  scrape.counter("tensorhold_recalled_bytes_total", "Spilled arrays moved back to a GPU.",
                 stats.recalled_bytes);
  scrape.counter("tensorhold_host_fallbacks_total",
                 "Requests that turned to the host for lack of room on a GPU.",
                 stats.host_fallbacks);
  for (const OpStats& op : stats.ops) {
    scrape.counter(
        "tensorhold_ops_total", "Ops in requests that succeeded, uploads and downloads.", op.count,
        {{"op", op.op}, {"device", op.device}, {"route", std::string(to_string(op.route))}});
    for (const auto& [phase, seconds] : {std::pair("queue", op.queue_seconds),
                                         {"transfer", op.transfer_seconds},
                                         {"compute", op.compute_seconds}}) {
      scrape.counter("tensorhold_op_seconds_total", "Time that they took.", seconds,
                     {{"op", op.op}, {"device", op.device}, {"phase", phase}});
    }
  }
}

void add_snapshots(Scrape& scrape, const Snapshots::Record& record) {
  using Seconds = std::chrono::duration<double>;
  scrape.gauge("tensorhold_snapshot_age_seconds",
               "Time since the last complete snapshot began, or since the start.",
               Seconds(Clock::now() - record.begun).count());
  scrape.gauge("tensorhold_snapshot_interval_seconds", "The pause between timed snapshots, or 0.",
               record.interval.count());
  scrape.gauge("tensorhold_snapshot_duration_seconds", "Time that the last complete snapshot took.",
               Seconds(record.duration).count());
  scrape.counter("tensorhold_snapshot_written_bytes_total",
                 "Data of arrays that snapshots have written.", record.written_bytes);
  scrape.counter("tensorhold_snapshot_failures_total", "Snapshots that failed.", record.failures);
}

void add_process(Scrape& scrape) {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> total_pages >> resident_pages)) return;
  scrape.gauge("process_resident_memory_bytes", "Resident memory of the process.",
               resident_pages * getpagesize());
}

}  // namespace

std::vector<prometheus::MetricFamily> StateMetrics::Collect() const {
  const auto& [engine, gate, snapshots] = sources_;
  const ServerInfo info = engine.describe();
  Scrape scrape;
  add_hardware(scrape, info);
  add_activity(scrape, engine.activity().read());
  add_process(scrape);
  if (snapshots != nullptr) add_snapshots(scrape, snapshots->record());
  scrape.gauge("tensorhold_arrays", "Stored arrays.", info.array_count);
  scrape.gauge("tensorhold_arrays_limit", "Arrays that may be stored.", engine.max_arrays());
  scrape.gauge("tensorhold_calls_in_progress", "Calls and stripes that run or are queued.",
               gate.calls_in_progress());
  scrape.gauge("tensorhold_waits", "Open waits, sessions, pipelines and holders of shared memory.",
               gate.waits());
  return scrape.families();
}

}  // namespace tensorhold
