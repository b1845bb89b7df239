#include "server/snapshots.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <span>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/name.h"
#include "server/tickets.h"

namespace tensorhold {
namespace {

void log_rescue(const snapshot::Archive::Rescued& rescued) {
  constexpr std::size_t kMaxNamesLogged = 100;
  const auto& [path, lost] = rescued;
  if (lost.empty()) return spdlog::info("saved a last snapshot");
  for (const std::string& name : std::span(lost).first(std::min(lost.size(), kMaxNamesLogged))) {
    spdlog::error("the latest value of {} is lost", quote(name));
  }
  fail(ErrorCode::kDataLoss,
       "{} arrays could not be read, so the snapshot before stays; the others are saved in '{}'",
       lost.size(), plain_text(path.string()));
}

}  // namespace

Snapshots::Snapshots(Engine& engine, const std::string& data_dir, std::chrono::seconds interval)
    : archive_(engine, data_dir),
      record_{interval},
      thread_([this](const std::stop_token& stop) { work(stop); }) {
  const SnapshotInfo& restored = archive_.restored();
  spdlog::info("restored {} arrays, of {}, from {}", restored.array_count,
               format_bytes(restored.size_bytes), quote(data_dir));
  for (const std::filesystem::path& path : archive_.set_aside()) {
    spdlog::warn("'{}' has arrays that the snapshot may lack, and is not loaded",
                 plain_text(path.string()));
  }
}

void Snapshots::request(Done done) {
  const std::scoped_lock lock(mutex_);
  if (is_finished_) throw server_stopping();
  requests_.push_back(std::move(done));
  requested_.notify_one();
}

void Snapshots::finish() {
  thread_.request_stop();
  thread_.join();
  try {
    log_rescue(archive_.rescue());
  } catch (const std::exception& exception) {
    throw to_error(exception).within("the last snapshot failed");
  }
}

Snapshots::Record Snapshots::record() const {
  const std::scoped_lock lock(mutex_);
  return record_;
}

void Snapshots::work(const std::stop_token& stop) {
  const auto is_requested = [this] { return !requests_.empty(); };
  while (true) {
    std::unique_lock lock(mutex_);
    if (record_.interval.count() == 0) {
      requested_.wait(lock, stop, is_requested);
    } else {
      requested_.wait_for(lock, stop, record_.interval, is_requested);
    }
    if (stop.stop_requested() && !is_requested()) {
      is_finished_ = true;
      return;
    }
    const std::vector<Done> requests = std::exchange(requests_, {});
    lock.unlock();
    save_for(requests);
  }
}

void Snapshots::save_for(const std::vector<Done>& requests) {
  SnapshotInfo info;
  std::optional<Error> failure;
  const Clock::time_point start = Clock::now();
  try {
    const auto saved = archive_.save();
    info = saved.info;
    for (const std::string& file : saved.disturbed) {
      spdlog::warn("{} had been changed or removed, so its arrays were written again", file);
    }
    spdlog::log(info.written_array_count > 0 ? spdlog::level::info : spdlog::level::debug,
                "saved a snapshot of {} arrays in {:.3f} s, writing {} of them, of {}",
                info.array_count, std::chrono::duration<double>(Clock::now() - start).count(),
                info.written_array_count, format_bytes(info.written_bytes));
  } catch (const std::exception& exception) {
    failure = to_error(exception).within("the snapshot failed, and the one before stays");
    if (requests.empty()) spdlog::error("{}", failure->what());
  }
  {
    const std::scoped_lock lock(mutex_);
    if (failure) {
      ++record_.failures;
    } else {
      record_.begun = start;
      record_.duration = Clock::now() - start;
      record_.written_bytes += info.written_bytes;
    }
  }
  for (const Done& done : requests) {
    std::promise<SnapshotInfo> outcome;
    failure ? outcome.set_exception(std::make_exception_ptr(*failure)) : outcome.set_value(info);
    done(outcome.get_future());
  }
}

}  // namespace tensorhold
