#include "engine/runtime/engine.h"

#include <chrono>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/core/pause.h"
#include "engine/core/random_id.h"
#include "engine/runtime/execution.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {
namespace {

/// Cached memory goes back to the system after one to two of these without use.
constexpr std::chrono::seconds kIdlePeriod{5};

/// An upload this small has arrived whole by the time that it could be told to wait.
constexpr std::size_t kMaxBytesWithoutTurn = kMiB;

/// The result of an upload. Each kind of write has a type of its own in the ledger.
struct Uploaded {
  Version version;
};

std::size_t bytes_held_by(const Response& response) {
  constexpr std::size_t kBytesForEachPart = 192;
  std::size_t size = (response.reports.size() + response.fetched.size()) * kBytesForEachPart;
  for (const auto& [info, array] : response.fetched)
    size += info.name.size() + array.bytes().size();
  return size;
}

std::size_t bytes_held_by(const auto& /*number*/) { return 0; }

template <class T>
std::optional<T> recall_as(Ledger& ledger, const Ledger::Write& write, Clock::time_point received) {
  if (write.id.text.empty() || write.names.names().empty()) return std::nullopt;
  std::any result = ledger.recall(write, received);
  if (!result.has_value()) return std::nullopt;
  if (T* own = std::any_cast<T>(&result)) return std::move(*own);
  reject("request id {} belongs to another kind of call", quote(write.id.text));
}

}  // namespace

Engine::Engine(std::unique_ptr<Device> host, Gpus gpus, MachineOptions options,
               LedgerOptions ledger)
    : id_(std::hash<std::string>{}(random_id())),
      machine_(std::move(host), std::move(gpus), std::move(options)),
      ledger_(ledger),
      workers_(machine_.options().worker_threads, true),
      on_failure_(watchdog().trip(), [this] { locks_.dismiss_all(); }),
      janitor_([this](const std::stop_token& stop) { tidy_until(stop); }) {}

template <class T, class Write>
T Engine::write_once(const Claims& claims, const RequestId& id, Clock::time_point received,
                     const Lifetime& lifetime, const Write& write) {
  const Session session = reaper_.join(lifetime.session);
  const Ledger::Write identity{id, claims.writes, lifetime.session};
  if (auto earlier = recall_as<T>(ledger_, identity, received)) return std::move(*earlier);
  T result = write();
  if (claims.writes.names().empty()) return result;
  if (!id.text.empty()) ledger_.record(identity, result, bytes_held_by(result));
  if (lifetime.ttl_seconds) reaper_.notice_expiry();
  waiters_.notify(claims.writes);
  return result;
}

Response Engine::perform(const Request& request, const Claims& held, const std::stop_token& stop,
                         Clock::duration queued, const Prelude& prelude) {
  const Clock::time_point start = Clock::now();
  spiller_.recall(request, held);
  const Clock::time_point recalled = Clock::now();
  Response response = execute_request(machine_, store_, request, stop, prelude);
  activity().record_request(request.ops, response.reports,
                            {queued, recalled - start, Clock::now() - recalled});
  return response;
}

Task<Response> Engine::execute(std::shared_ptr<const Request> request, std::stop_token stop) {
  Claims claims = check_request(*request);
  return {std::move(claims),
          [this, request = std::move(request), stop, received = Clock::now()](const Claims& held) {
            return write_once<Response>(
                held, request->request_id, received, request->lifetime,
                [&] { return perform(*request, held, stop, Clock::now() - received); });
          },
          std::move(stop)};
}

Upload Engine::declare_upload(std::vector<ArraySpec> arrays, PutOptions options) {
  return {machine_, std::move(arrays), std::move(options)};
}

std::optional<Version> Engine::recall(const Upload& upload) {
  const Request& request = upload.request();
  const Session session = reaper_.join(request.lifetime.session);
  const auto earlier = recall_as<Uploaded>(
      ledger_, {request.request_id, upload.claims().writes, request.lifetime.session},
      upload.received());
  return earlier ? std::optional(earlier->version) : std::nullopt;
}

void Engine::admit(Upload& upload, std::stop_token stop,
                   std::function<void(std::future<void>)> done) {
  const auto start = [this, &upload, done = std::move(done)](bool is_stopped, Intake::Pass pass) {
    std::packaged_task<void()> call([&] {
      watchdog().check();
      if (is_stopped) fail(ErrorCode::kCancelled, "the upload was cancelled");
      upload.allocate(std::move(pass));
    });
    call();
    done(call.get_future());
  };
  if (!upload.is_passing() || upload.need().size_bytes <= kMaxBytesWithoutTurn)
    return start(false, nullptr);
  intake_.enter(upload.need(), std::move(stop), [start](Intake::Pass pass) {
    const bool is_stopped = pass == nullptr;
    start(is_stopped, std::move(pass));
  });
}

Task<Version> Engine::finish_upload(Upload upload, std::stop_token stop) {
  upload.check_complete();
  Claims claims = upload.claims();
  return {std::move(claims),
          [this, upload = std::move(upload), stop, finished = Clock::now()](const Claims& held) {
            const Request& request = upload.request();
            const auto commit = [&] {
              const auto bind = [&](Workspace& workspace) { upload.bind(workspace); };
              const Cargo& cargo = *upload.cargo();
              const auto queued = (cargo.start() - upload.received()) + (Clock::now() - finished);
              const Version version = perform(request, held, stop, {}, bind).version;
              activity().record_transfer(true, cargo.tape().device(), {.queue = queued}, 1);
              return Uploaded{version};
            };
            return write_once<Uploaded>(held, request.request_id, upload.received(),
                                        request.lifetime, commit)
                .version;
          },
          std::move(stop)};
}

Task<Download> Engine::download(Query query, std::stop_token stop) {
  Request request{std::move(query.ops), std::move(query.temporaries), {}, {std::move(query.name)}};
  Claims claims = check_request(request);
  if (!claims.writes.names().empty()) {
    reject("the ops of a download may write only temporaries, and {} is not one",
           quote(claims.writes.names().front()));
  }
  return {std::move(claims),
          [this, request = std::move(request), received = Clock::now()](const Claims& /*held*/) {
            const auto queued = Clock::now() - received;
            Download opened = evaluate_request(machine_, store_, request);
            activity().record_transfer(false, opened.cargo()->tape().device(), {.queue = queued},
                                       1);
            return opened;
          },
          std::move(stop)};
}

Task<std::size_t> Engine::remove(Deletion deletion, std::stop_token stop) {
  for (const std::string& name : deletion.names) check_name(name);
  Ledger::check(deletion.options.request_id);
  Claims claims{.writes = NameSet(deletion.names)};
  for (const Precondition& precondition : deletion.options.preconditions) {
    check_name(precondition.name);
    claims.reads.push_back(precondition.name);
  }
  return {
      std::move(claims),
      [this, deletion = std::move(deletion), stop, received = Clock::now()](const Claims& held) {
        return write_once<std::size_t>(held, deletion.options.request_id, received, {}, [&] {
          check_not_cancelled(stop);
          Transaction transaction(store_);
          transaction.require(deletion.options.preconditions);
          const std::size_t count =
              transaction.erase_all(deletion.names, deletion.options.missing_ok);
          store_.commit(transaction.take_changes(deletion.options.request_id));
          return count;
        });
      },
      std::move(stop)};
}

ArrayInfo Engine::stat(std::string_view name) const {
  check_array_name(name);
  std::optional<ArrayInfo> info = store_.describe(name);
  if (!info) fail_missing(name);
  return std::move(*info);
}

GroupInfo Engine::stat_group(std::string_view name) const {
  check_group_name(name);
  GroupInfo info = store_.describe_group(name);
  if (info.array_count == 0) fail_missing(name);
  return info;
}

ServerInfo Engine::describe(std::string_view group) const {
  return {std::string(release_version()), machine_.describe_devices(), machine_.describe_links(),
          group.empty() ? store_.size() : store_.describe_group(group).array_count};
}

Version Engine::commit(const Claims& held, Store::Changes changes) {
  const Version version = store_.commit(std::move(changes));
  waiters_.notify(held.writes);
  return version;
}

void Engine::restore(Store::Capture capture) {
  Store::Changes changes;
  changes.growth.emplace(store_.reserve(capture.arrays.size()));
  for (auto& [name, stored] : capture.arrays) {
    changes.tenures.add(name, stored.tenure);
    changes.written.emplace(std::move(name), std::move(stored));
  }
  ledger_.restore(capture.receipts);
  store_.resume_from(capture.version);
  store_.commit(std::move(changes));
  reaper_.notice_expiry();
}

void Engine::dispatch(Claims claims, std::stop_token stop,
                      std::function<void(NameLocks::Lock)> job) {
  locks_.acquire(
      std::move(claims),
      [this, job = std::move(job)](NameLocks::Lock lock) mutable {
        workers_.post(
            [job = std::move(job), lock = std::move(lock)]() mutable { job(std::move(lock)); });
      },
      std::move(stop));
  // Whatever it would wait for may hang on the device.
  if (watchdog().has_tripped()) locks_.dismiss_all();
}

void Engine::tidy_until(const std::stop_token& stop) {
  const auto tick = machine_.options().pause_limit / 2;
  Clock::time_point last_release = Clock::now();
  while (pause_for(tick, stop)) {
    intake_.review();
    locks_.dismiss_stopped();
    if (Clock::now() - last_release < kIdlePeriod) continue;
    last_release = Clock::now();
    machine_.examine_devices();  // A device may fail while it has no work.
    machine_.release_idle_memory();
    ledger_.forget_old();
  }
}

}  // namespace tensorhold
