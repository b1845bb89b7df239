#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <optional>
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
#include "engine/runtime/intake.h"
#include "engine/runtime/ledger.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/reaper.h"
#include "engine/runtime/shared_memory.h"
#include "engine/runtime/spiller.h"
#include "engine/runtime/store.h"
#include "engine/runtime/transfer.h"
#include "engine/runtime/waiters.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// Work on stored arrays that has passed its first checks, and has yet to get its names.
template <class T>
struct Task {
  Claims claims;
  /// It is told the claims, which it then holds.
  std::function<T(const Claims&)> body;
  /// A stop ends its wait for them.
  std::stop_token stop{};
};

/// Holds named arrays on devices and computes on them. Thread-safe; every failure is an Error.
///
/// Whatever reads or writes arrays comes as a Task, which either `run` or `submit` carries out.
/// Tasks that share no written name overlap, and the others run in the order of arrival.
class Engine : Immovable {
 public:
  explicit Engine(std::unique_ptr<Device> host, Gpus gpus = {}, MachineOptions options = {},
                  LedgerOptions ledger = {});

  /// Runs a task on the calling thread, waiting for its names and for the devices.
  template <class T>
  T run(Task<T> task) {
    const NameLocks::Lock lock = locks_.wait_for(std::move(task.claims));
    return carry_out(task.body, lock);
  }

  /// The same, if its names are free now. Otherwise it leaves the task as it is.
  template <class T>
  std::optional<T> try_run(Task<T>& task) {
    const NameLocks::Lock lock = locks_.try_acquire(task.claims);
    if (!lock) return std::nullopt;
    return carry_out(task.body, lock);
  }

  /// Runs a task on one of the engine's threads, and there calls `done`, which must not throw, with
  /// a future that is ready. Never blocks.
  template <class T, class Done>
  void submit(Task<T> task, Done done) {
    auto body = std::make_shared<decltype(task.body)>(std::move(task.body));
    const auto job = [this, body, done = std::move(done)](NameLocks::Lock lock) {
      // The body goes before the lock does, so the next writer finds no reference left behind.
      std::packaged_task<T()> call([&] { return carry_out(*body, lock); });
      call();
      lock.reset();
      done(call.get_future());
    };
    dispatch(std::move(task.claims), std::move(task.stop), job);
  }

  /// A stop that is requested before the devices start cancels the request.
  Task<Response> execute(std::shared_ptr<const Request> request, std::stop_token stop = {});

  Task<Response> execute(Request request, std::stop_token stop = {}) {
    return execute(std::make_shared<const Request>(std::move(request)), std::move(stop));
  }

  /// Checks an upload, which gets its memory from `admit`, or at once from its own `allocate`.
  Upload declare_upload(std::vector<ArraySpec> arrays, PutOptions options = {});

  /// The version that an upload got, if it has happened already under its request id.
  std::optional<Version> recall(const Upload& upload);

  /// Allocates an upload, and calls `done` as `submit` does. One that stores none of its own arrays
  /// first waits its turn, without a thread. Any other may block the caller briefly.
  void admit(Upload& upload, std::stop_token stop, std::function<void(std::future<void>)> done);

  /// Makes a complete upload visible.
  Task<Version> finish_upload(Upload upload, std::stop_token stop = {});

  /// Opens an array or a group.
  Task<Download> download(Query query, std::stop_token stop = {});

  /// Deletes arrays and groups, and gives the number of arrays.
  Task<std::size_t> remove(Deletion deletion, std::stop_token stop = {});

  /// Calls `done` as `submit` does, once the expectation is met or a stop is requested.
  void wait(Expectation expectation, const std::stop_token& stop, Waiters::Done done) {
    waiters_.add(std::move(expectation), stop, std::move(done));
  }

  std::shared_ptr<SharedMemory> share_memory(std::size_t size_bytes) {
    return std::make_shared<SharedMemory>(machine_, size_bytes);
  }

  const MemoryPool& host_memory() const { return machine_.memory(kHostId); }

  Session open_session() { return reaper_.open_session(); }

  ArrayInfo stat(std::string_view name) const;
  GroupInfo stat_group(std::string_view name) const;

  /// The arrays whose names start with `prefix`, as they are at one moment.
  std::vector<ArrayInfo> list(std::string_view prefix = {}) const { return store_.list(prefix); }

  /// With a group, only its arrays are counted.
  ServerInfo describe(std::string_view group = {}) const;

  Activity& activity() const { return machine_.activity(); }
  bool is_short_of_staging() const { return machine_.is_short_of_staging(); }
  std::size_t max_arrays() const { return store_.max_arrays(); }

  /// Once a device has failed for good, every task is refused.
  const Watchdog& watchdog() const { return machine_.watchdog(); }

  // These are for snapshots and clusters, which read and make arrays by themselves.
  Machine& machine() { return machine_; }
  NameLocks& locks() { return locks_; }
  const Store& store() const { return store_; }

  /// Tells it from any other engine.
  std::uint64_t id() const { return id_; }

  /// For changes within the claims, which the caller holds, to buffers that are new.
  Version commit(const Claims& held, Store::Changes changes);

  /// See Store::capture.
  Store::Capture capture() { return store_.capture(); }
  std::uint64_t commit_count() const { return store_.commit_count(); }

  /// Takes up where a capture left off, before any other use.
  void restore(Store::Capture capture);

 private:
  /// Calls `write`, with all that goes before and after any write; unless it has happened already.
  template <class T, class Write>
  T write_once(const Claims& claims, const RequestId& id, Clock::time_point received,
               const Lifetime& lifetime, const Write& write);

  /// Recalls the spilled operands of a request, runs it, and counts its ops.
  Response perform(const Request& request, const Claims& held, const std::stop_token& stop,
                   Clock::duration queued, const Prelude& prelude = {});

  /// Uses up the body of a task. The lock is null if its wait was ended.
  template <class T>
  T carry_out(std::function<T(const Claims&)>& body, const NameLocks::Lock& lock) {
    const auto own = std::exchange(body, nullptr);
    watchdog().check();
    if (!lock) throw Error(ErrorCode::kCancelled, "the request was cancelled");
    return own(*lock);
  }

  void dispatch(Claims claims, std::stop_token stop, std::function<void(NameLocks::Lock)> job);
  void tidy_until(const std::stop_token& stop);

  const std::uint64_t id_;
  Machine machine_;
  Store store_{machine_};
  NameLocks locks_;
  Spiller spiller_{machine_, store_, locks_};
  Ledger ledger_;
  Waiters waiters_{store_, workers_};
  Intake intake_{machine_, workers_};
  Reaper reaper_{store_, locks_};
  /// Its jobs use all of the above, and it finishes them as it goes.
  WorkerPool workers_;
  std::stop_callback<std::function<void()>> on_failure_;
  std::jthread janitor_;
};

}  // namespace tensorhold
