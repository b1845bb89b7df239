#include "client/cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "engine/core/byte_size.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

std::size_t terminal_width() {
  winsize size{};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(const std::string& path, std::size_t total_bytes)
    : label_(quote(std::filesystem::path(path).filename().string())),
      total_(total_bytes),
      is_visible_(total_bytes > 0 && isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() {
  if (is_visible_) std::ignore = std::fputs(kEraseLine, stderr);
}

void Progress::show(std::size_t done_bytes) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (!is_visible_ || (now < next_drawing_ && done_bytes < total_)) return;
  next_drawing_ = now + 100ms;

  constexpr std::size_t kCells = 20;
  const auto done = static_cast<double>(done_bytes);
  const double fraction = done / static_cast<double>(total_);
  const double seconds = std::max(std::chrono::duration<double>(now - start_).count(), 1e-3);
  const std::string line =
      fmt::format("[{:<{}}] {:3}% of {}, {}/s  {}",
                  std::string(static_cast<std::size_t>(fraction * kCells), '#'), kCells,
                  static_cast<int>(100 * fraction), format_bytes(total_),
                  format_bytes(static_cast<std::size_t>(done / seconds)), label_);
  // A line that wrapped could not be erased.
  fmt::print(stderr, "{}{:.{}}", kEraseLine, line, terminal_width() - 1);
}

}  // namespace tensorhold::cli
