#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "engine/core/immovable.h"
#include "server/pollers.h"

namespace tensorhold {

/// Hears how the steps of a call have ended. Its reactions run on pollers, and must neither block
/// nor throw. They may run side by side, and before the code that started their step has returned.
class Reactor : Immovable {
 public:
  virtual ~Reactor() = default;

  virtual void on_read(bool /*ok*/) {}
  virtual void on_written(bool /*ok*/) {}

  /// The client has gone, or its deadline has passed. The call must still be finished.
  virtual void on_cancel() {}
};

/// What the exchanges of one server share.
struct Switchboard {
  /// See Pollers.
  Switchboard(grpc::ServerCompletionQueue& polled, std::size_t threads,
              std::chrono::milliseconds nap = {})
      : queue(polled), pollers(polled, threads, nap) {}

  grpc::ServerCompletionQueue& queue;
  /// Those that wait for a call too.
  std::atomic<std::uint32_t> exchanges = 0;
  Pollers pollers;

  /// gRPC's own shutdown waits for connections, and not for calls; which still need the queue.
  void await_last_exchange() const;
};

/// One call of any kind, as bytes. It has one read and one write under way at most, and any thread
/// may start them. Once it has finished and its reactions have returned, it destroys its reactor
/// and itself; so outside a reaction, finishing is the last thing to do.
class Exchange : Immovable {
 public:
  using Stream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

  /// Where the calls of one method come from, and go to. It outlives them.
  struct Source {
    Switchboard& switchboard;
    /// Asks gRPC for the next call, and for its request unless that is a stream.
    std::function<void(grpc::ServerContext&, grpc::ByteBuffer&, Stream&, void* tag)> ask;
    /// Gives it a reactor, and sees to it that it finishes. It counts as a reaction.
    std::function<void(Exchange&)> open;
  };

  /// Waits for one call after another, until the server shuts down.
  static void await(const Source& source);

  template <class Kind, class... Arguments>
  Kind& make_reactor(Arguments&&... arguments) {
    auto made = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    Kind& reactor = *made;
    reactor_ = std::move(made);
    return reactor;
  }

  grpc::ServerContext& context() { return context_; }

  /// Empty if the requests are a stream.
  const grpc::ByteBuffer& request() const { return request_; }

  /// It may know before `on_cancel` does.
  bool is_cancelled() const { return is_broken_ || context_.IsCancelled(); }

  /// Announces large messages, for which one poller is not enough.
  void expect_bulk() const { source_.switchboard.pollers.call_all(); }

  void read(grpc::ByteBuffer& message);
  void write(const grpc::ByteBuffer& message);

  /// Counts as a write. Otherwise the headers leave with the first message, or with the status.
  void write_headers();

  void finish(const grpc::Status& status);

  /// Sends a last message together with OK, once no write is under way.
  void finish_with(const grpc::ByteBuffer& message);

 private:
  explicit Exchange(const Source& source) : source_(source) {}
  ~Exchange() = default;

  void take_arrival(bool ok);
  void take_read(bool ok);
  void take_written(bool ok);
  void pass_on_cancellation();
  void note_size(const grpc::ByteBuffer& message) const;
  void end_step();
  void destroy();

  const Source& source_;
  grpc::ServerContext context_;
  Stream stream_{&context_};
  grpc::ByteBuffer request_;
  grpc::ByteBuffer* reading_ = nullptr;
  std::unique_ptr<Reactor> reactor_;

  /// How many steps have yet to end: reads, writes, and three that every call has. Those are its
  /// opening, its finish, and gRPC's word of its end.
  std::atomic<int> steps_ = 3;
  /// The opening and that word come in either order, and the later one tells the reactor.
  std::atomic<bool> has_opened_or_ended_ = false;
  std::atomic<bool> is_broken_ = false;

  Pollers::Completion arrived_ = [this](bool ok) { take_arrival(ok); };
  Pollers::Completion was_read_ = [this](bool ok) { take_read(ok); };
  Pollers::Completion was_written_ = [this](bool ok) { take_written(ok); };
  Pollers::Completion finished_ = [this](bool /*ok*/) { end_step(); };
  Pollers::Completion ended_ = [this](bool /*ok*/) { pass_on_cancellation(); };
};

}  // namespace tensorhold
