#include "engine/runtime/engine.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/execution.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {
namespace {

/// How many submitted tasks can be on the devices at once.
constexpr std::size_t kWorkerThreads = 32;

/// Cached memory goes back to the system after one to two of these without use.
constexpr std::chrono::seconds kIdlePeriod{5};

}  // namespace

Engine::Engine(std::unique_ptr<Device> host, Gpus gpus, MachineOptions options)
    : machine_(std::move(host), std::move(gpus), std::move(options)),
      workers_(kWorkerThreads),
      janitor_([this](const std::stop_token& stop) { release_idle_memory_until(stop); }) {}

Task<Response> Engine::execute(Request request, std::stop_token stop) {
  Claims claims = check_request(request);
  return {std::move(claims), [this, request = std::move(request), stop = std::move(stop)] {
            return execute_request(machine_, store_, request, stop);
          }};
}

Upload Engine::begin_upload(std::vector<ArraySpec> arrays, UploadOptions options) {
  return {machine_, std::move(arrays), std::move(options)};
}

Task<Version> Engine::finish_upload(Upload upload, std::stop_token stop) {
  Claims claims = upload.check_complete();
  return {std::move(claims), [this, upload = std::move(upload), stop = std::move(stop)] {
            check_not_cancelled(stop);
            return upload.commit(store_);
          }};
}

Task<Download> Engine::download(Query query) {
  Request request{std::move(query.ops), std::move(query.temporaries), {}, {std::move(query.name)}};
  Claims claims = check_request(request);
  if (!claims.writes.names().empty()) {
    reject("the ops of a download may write only temporaries, and {} is not one",
           quote(claims.writes.names().front()));
  }
  return {std::move(claims), [this, request = std::move(request)] {
            return evaluate_request(machine_, store_, request);
          }};
}

Task<std::size_t> Engine::remove(std::vector<std::string> names, bool missing_ok,
                                 std::stop_token stop) {
  for (const std::string& name : names) check_name(name);
  Claims claims{.writes = NameSet(names)};
  return {std::move(claims), [this, names = std::move(names), missing_ok, stop = std::move(stop)] {
            check_not_cancelled(stop);
            Transaction transaction(store_);
            const std::size_t count = transaction.erase_all(names, missing_ok);
            store_.commit(transaction.take_changes());
            return count;
          }};
}

ArrayInfo Engine::stat(std::string_view name) const {
  check_array_name(name);
  std::vector<ArrayInfo> first = store_.list(name, "", 1);
  if (first.empty() || first.front().name != name) fail_missing(name);
  return std::move(first.front());
}

std::vector<ArrayInfo> Engine::list(std::string_view prefix, std::string_view after,
                                    std::size_t limit) const {
  return store_.list(prefix, after, limit);
}

ServerInfo Engine::describe() const {
  return {std::string(release_version()), machine_.describe_devices(), machine_.describe_links(),
          store_.size()};
}

NameLocks::Lock Engine::wait_for(Claims claims) {
  // A promise would make a system call even when the names are free.
  std::mutex mutex;
  std::condition_variable changed;
  NameLocks::Lock granted;
  locks_.acquire(std::move(claims), [&](NameLocks::Lock held) {
    const std::scoped_lock lock(mutex);
    granted = std::move(held);
    changed.notify_one();
  });
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return granted != nullptr; });
  return granted;
}

void Engine::dispatch(Claims claims, std::function<void(NameLocks::Lock)> job) {
  locks_.acquire(std::move(claims), [this, job = std::move(job)](NameLocks::Lock lock) mutable {
    workers_.post(
        [job = std::move(job), lock = std::move(lock)]() mutable { job(std::move(lock)); });
  });
}

void Engine::release_idle_memory_until(const std::stop_token& stop) const {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, kIdlePeriod, [&] { return stop.stop_requested(); })) {
    machine_.release_idle_memory();
  }
}

}  // namespace tensorhold
