#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/core/server_info.h"
#include "engine/core/worker_pool.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/store.h"
#include "engine/runtime/transfer.h"

namespace tensorhold {

/// Work on stored arrays that has passed its first checks, and has yet to get its names.
template <class T>
struct Task {
  Claims claims;
  std::function<T()> body;
};

/// Holds named arrays on devices and computes on them. Thread-safe; every failure is an Error.
///
/// Whatever reads or writes arrays comes as a Task, which either `run` or `submit` carries out.
/// Tasks that share no written name overlap, and the others run in the order of arrival.
class Engine : Immovable {
 public:
  explicit Engine(std::unique_ptr<Device> host, Gpus gpus = {}, MachineOptions options = {});

  /// Runs a task on the calling thread, waiting for its names and for the devices.
  template <class T>
  T run(Task<T> task) {
    const NameLocks::Lock lock = wait_for(std::move(task.claims));
    return std::exchange(task.body, nullptr)();
  }

  /// Runs a task on one of the engine's threads, and there calls `done`, which must not throw, with
  /// a future that is ready. Never blocks.
  template <class T, class Done>
  void submit(Task<T> task, Done done) {
    auto body = std::make_shared<std::function<T()>>(std::move(task.body));
    dispatch(std::move(task.claims), [body, done = std::move(done)](NameLocks::Lock lock) {
      // The body goes before the lock does, so the next writer finds no reference left behind.
      std::packaged_task<T()> call([&] { return std::exchange(*body, nullptr)(); });
      call();
      lock.reset();
      done(call.get_future());
    });
  }

  /// A stop that is requested before the devices start cancels the request.
  Task<Response> execute(Request request, std::stop_token stop = {});

  /// Allocates the arrays, which may block briefly.
  Upload begin_upload(std::vector<ArraySpec> arrays, UploadOptions options = {});

  /// Makes a complete upload visible.
  Task<Version> finish_upload(Upload upload, std::stop_token stop = {});

  /// Opens an array or a group.
  Task<Download> download(Query query);

  /// Deletes arrays and groups, and gives the number of arrays.
  Task<std::size_t> remove(std::vector<std::string> names, bool missing_ok,
                           std::stop_token stop = {});

  ArrayInfo stat(std::string_view name) const;

  /// The first `limit` arrays whose names start with `prefix` and sort after `after`.
  std::vector<ArrayInfo> list(std::string_view prefix, std::string_view after,
                              std::size_t limit) const;

  ServerInfo describe() const;

 private:
  NameLocks::Lock wait_for(Claims claims);
  void dispatch(Claims claims, std::function<void(NameLocks::Lock)> job);
  void release_idle_memory_until(const std::stop_token& stop) const;

  Machine machine_;
  Store store_{machine_};
  NameLocks locks_;
  WorkerPool workers_;
  std::jthread janitor_;
};

}  // namespace tensorhold
