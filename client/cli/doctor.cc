#include "client/cli/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "client/cli/table.h"
#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/random_id.h"

namespace tensorhold::cli {
namespace {

/// The first also pays for memory.
constexpr int kTimedRuns = 3;

/// Leaves the devices most of their room, so that nobody's arrays spill.
std::size_t size_that_fits(const ServerInfo& info, std::size_t most) {
  for (const DeviceInfo& device : info.devices) {
    most = std::min(most, (device.memory_limit_bytes - device.memory_used_bytes) / 8);
  }
  return std::max(most, kKiB);
}

class Doctor {
 public:
  Doctor(const Client& client, const ServerInfo& info, std::size_t size_bytes)
      : client_(client),
        group_(fmt::format("{}~doctor-{}/", info.prefix, random_id())),
        sent_(size_bytes / sizeof(std::uint64_t)),
        received_(sent_.size()) {}

  const std::vector<std::string>& findings() const { return findings_; }
  std::size_t size_bytes() const { return std::span(sent_).size_bytes(); }

  /// Leaves the data on the device, for `check_get`.
  std::string check_put(const std::string& device) {
    return check("a put to " + device, [&] {
      renew();
      return speed_of([&] { put_on(device); });
    });
  }

  std::string check_get(const std::string& device) {
    return check("a get from " + device, [&] {
      std::string speed = speed_of([&] { client_.get(input(), std::span(received_)); });
      expect(std::identity());
      return speed;
    });
  }

  /// Has `worker` negate data that lies on `holder`.
  std::string check_op(const std::string& holder, const std::string& worker) {
    return check(fmt::format("an op of {} on data of {}", worker, holder), [&] {
      renew();
      put_on(holder);
      const std::string output = group_ + "output";
      const Request request{
          .ops = {{.name = "negative", .inputs = {input()}, .outputs = {output}, .device = worker}},
          .lifetime = client_.scratch()};
      Route route{};
      const std::string speed =
          speed_of([&] { route = client_.execute(request).reports.at(0).route; });
      client_.get(output, std::span(received_));
      expect(std::negate());
      return fmt::format("{} {}", speed, to_string(route));
    });
  }

 private:
  std::string input() const { return group_ + "input"; }

  /// Memory is reused, so old data could stand in for a copy that was lost.
  void renew() {
    client_.remove({group_}, {.missing_ok = true});
    std::ranges::generate(sent_, std::ref(random_));
  }

  void put_on(const std::string& device) {
    client_.put(input(), Array::borrow({std::ssize(sent_)}, std::span(sent_)),
                {.device = device, .lifetime = client_.scratch()});
  }

  std::string check(const std::string& subject, const std::function<std::string()>& action) try {
    return action();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kPermissionDenied) throw;
    findings_.push_back(fmt::format("{} failed: {}", subject, error.what()));
    return "FAILED";
  }

  std::string speed_of(const std::function<void()>& action) const {
    auto best = std::chrono::duration<double>::max();
    for (int run = 0; run < kTimedRuns; ++run) {
      const auto start = std::chrono::steady_clock::now();
      action();
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return fmt::format("{:.1f}", static_cast<double>(size_bytes()) / best.count() / 1e9);
  }

  void expect(const auto& function) const {
    const auto wrong = std::ranges::mismatch(sent_, received_, {}, function).in1;
    if (wrong == sent_.end()) return;
    fail(ErrorCode::kDataLoss, "element {} came back wrong", wrong - sent_.begin());
  }

  const Client& client_;
  std::string group_;
  std::mt19937_64 random_{std::random_device()()};
  std::vector<std::uint64_t> sent_;
  std::vector<std::uint64_t> received_;
  std::vector<std::string> findings_;
};

}  // namespace

bool check_server(const Client& client, std::size_t size_bytes, std::ostream& report) {
  const ServerInfo info = client.info();
  Doctor doctor(client, info, size_that_fits(info, size_bytes));
  std::vector<Row> devices = {{"DEVICE", "PUT", "GET", "HARDWARE"}};
  std::vector<Row> matrix = {{"DATA ON \\ OP ON"}};
  for (const DeviceInfo& holder : info.devices) {
    devices.push_back({holder.name, doctor.check_put(holder.name), doctor.check_get(holder.name),
                       holder.description});
    matrix.front().push_back(holder.name);
    Row& row = matrix.emplace_back(Row{holder.name});
    for (const DeviceInfo& worker : info.devices)
      row.push_back(doctor.check_op(holder.name, worker.name));
  }

  std::vector<std::string> findings = doctor.findings();
  for (const auto& [device, peer, state] : info.links) {
    if (state != LinkState::kFaulty) continue;
    findings.push_back(
        fmt::format("the link from {} to {} lost data at the server's start, and is not used; "
                    "check the IOMMU and PCIe ACS settings",
                    device, peer));
  }
  report << fmt::format("GB/s, for {} of random data\n\n{}\n{}\n",
                        format_bytes(doctor.size_bytes()), format_table(devices),
                        format_table(matrix));
  for (const std::string& finding : findings) report << finding << '\n';
  if (findings.empty()) report << "every result was right\n";
  return findings.empty();
}

}  // namespace tensorhold::cli
