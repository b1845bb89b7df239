// `tensorhold top`: what a server does, from the difference between two readings.
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <thread>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/table.h"
#include "engine/core/byte_size.h"

namespace tensorhold::cli {
namespace {

constexpr std::size_t kMaxOpsShown = 12;

std::string format_rate(std::uint64_t bytes, double seconds) {
  return format_bytes(static_cast<std::size_t>(static_cast<double>(bytes) / seconds)) + "/s";
}

std::string devices_of(const ServerInfo& info) {
  constexpr std::size_t kWidth = 20;
  std::vector<Row> rows = {{"DEVICE", "MEMORY", "USED", "LIMIT", "HARDWARE"}};
  for (const auto& [name, description, used, limit] : info.devices) {
    const std::size_t filled = std::min(kWidth, used * kWidth / std::max<std::size_t>(limit, 1));
    rows.push_back({name, fmt::format("[{:<{}}]", std::string(filled, '#'), kWidth),
                    format_bytes(used), format_bytes(limit), description});
  }
  return format_table(rows);
}

std::string paths_of(const Stats& before, const Stats& now, double seconds) {
  std::vector<Row> rows = {{"PATH", "NOW", "IN ALL"}};
  const auto add = [&](const std::string& name, std::uint64_t earlier, std::uint64_t total) {
    if (total > 0)
      rows.push_back({name, format_rate(total - earlier, seconds), format_bytes(total)});
  };
  for (const auto& [path, total] : now.bytes_by_path) {
    add(path, before.bytes_by_path.contains(path) ? before.bytes_by_path.at(path) : 0, total);
  }
  add("spilled", before.spilled_bytes, now.spilled_bytes);
  add("recalled", before.recalled_bytes, now.recalled_bytes);
  return format_table(rows);
}

std::string ops_of(const Stats& before, const Stats& now, double seconds) {
  struct Load {
    double count = 0;
    double queue = 0;
    double transfer = 0;
    double compute = 0;
  };
  using Key = std::pair<std::string, std::string>;
  std::map<Key, Load> loads;
  for (const auto& [stats, factor] : {std::pair(&now, 1 / seconds), {&before, -1 / seconds}}) {
    for (const OpStats& op : stats->ops) {
      Load& load = loads[{op.op, op.device}];
      load.count += factor * static_cast<double>(op.count);
      load.queue += factor * op.queue_seconds;
      load.transfer += factor * op.transfer_seconds;
      load.compute += factor * op.compute_seconds;
    }
  }
  std::vector<std::pair<Key, Load>> busiest(loads.begin(), loads.end());
  const auto busy = [](const auto& entry) { return entry.second.transfer + entry.second.compute; };
  std::erase_if(busiest, [&](const auto& entry) { return busy(entry) < 1e-9; });
  std::ranges::stable_sort(busiest, std::greater{}, busy);
  busiest.resize(std::min(busiest.size(), kMaxOpsShown));

  const auto percent = [](double share) { return fmt::format("{:.1f}%", std::abs(100 * share)); };
  std::vector<Row> rows = {{"OP", "DEVICE", "PER SECOND", "QUEUE", "TRANSFER", "COMPUTE"}};
  for (const auto& [key, load] : busiest) {
    rows.push_back({key.first, key.second, fmt::format("{:.1f}", load.count), percent(load.queue),
                    percent(load.transfer), percent(load.compute)});
  }
  return format_table(rows);
}

std::string frame_of(const ServerInfo& info, const Stats& before, const Stats& now) {
  const double seconds = now.uptime_seconds - before.uptime_seconds;
  const auto up = static_cast<std::uint64_t>(now.uptime_seconds);
  return fmt::format(
      "tensorhold {}, up {}:{:02}:{:02}; arrays: {}, calls: {}, waits: {}, host fallbacks: "
      "{}\n\n{}\n{}\n{}",
      info.version, up / 3600, up / 60 % 60, up % 60, info.array_count, now.calls_in_progress,
      now.waits, now.host_fallbacks, devices_of(info), paths_of(before, now, seconds),
      ops_of(before, now, seconds));
}

/// Draws over the frame before, with as much as fits.
void draw(std::string_view frame) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) size = {24, 80, 0, 0};
  std::string text = "\x1b[H";
  for (unsigned row = 1; row < size.ws_row && !frame.empty(); ++row) {
    const std::string_view line = frame.substr(0, frame.find('\n'));
    text.append(line.substr(0, size.ws_col - 1)).append("\x1b[K\n");
    frame.remove_prefix(line.size() + 1);
  }
  std::cout << text << "\x1b[J" << std::flush;
}

}  // namespace

void show_top(const Client& client, std::chrono::duration<double> interval,
              std::optional<std::size_t> frames) {
  const bool is_live = isatty(STDOUT_FILENO) != 0;
  if (!frames && !is_live) frames = 1;
  Stats before = client.stats();
  for (std::size_t shown = 0; shown != frames; ++shown) {
    std::this_thread::sleep_for(interval);
    Stats now = client.stats();
    // A server that has restarted counts from 0.
    if (now.uptime_seconds < before.uptime_seconds + (interval.count() / 2)) before = {};
    const std::string frame = frame_of(client.info(), before, now);
    if (is_live) {
      draw(frame);
    } else {
      std::cout << (shown > 0 ? "\n" : "") << frame << std::flush;
    }
    before = std::move(now);
  }
}

}  // namespace tensorhold::cli
