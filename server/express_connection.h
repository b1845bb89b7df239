#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/core/quota.h"
#include "engine/core/worker_pool.h"
#include "proto/stream_socket.h"
#include "server/socket_watcher.h"

namespace tensorhold {

/// The server's end of an express connection. It works in steps, one at a time, each of which ends
/// by arranging the next; so it holds no thread while it waits. A step that throws, or arranges
/// nothing, closes it.
class ExpressConnection : public std::enable_shared_from_this<ExpressConnection>, Immovable {
 public:
  using Step = std::function<void()>;

  /// What the connections of one server share.
  struct Commons {
    /// For the steps that copy data, or wait for a device.
    WorkerPool& movers;
    /// Its stop hangs them all up.
    std::stop_source closing;
    Quota connections;
    SocketWatcher watcher;
  };

  ExpressConnection(Commons& commons, Descriptor socket);
  ~ExpressConnection();

  const wire::StreamSocket& socket() const { return socket_; }

  /// From now on, a wait for the socket that lasts past this closes it.
  void limit_waits(SocketWatcher::Time expiry) { expiry_ = expiry; }

  /// Gives the socket up, in a step that is its last.
  Descriptor release();

  /// Runs a step on this thread.
  static void attempt(const Step& step) noexcept;

  /// Runs a step on a mover.
  void offload(Step step);

  // These run a step on the watcher's thread, which it must not block.
  /// See StreamSocket::expect.
  void when_readable(std::size_t size, Step step);
  void when_writable(Step step);
  /// Reads the next bytes, which must be few, and gives them to the step.
  void when_received(std::size_t size, std::function<void(const std::string&)> step);

  /// The same as that, but from within a step on that thread; so it need not wait.
  void receive(std::size_t size, std::function<void(const std::string&)> step);

  /// Requests a stop if the client hangs up before the next wait. This is no step.
  void stop_at_hang_up(std::stop_source stop);

  /// Adds to what `flush` sends.
  void queue(std::string bytes);
  void queue(std::vector<Loan> loans);

  /// Returns whether all has been sent.
  bool flush();

  /// Runs a step once all has been sent: now, or on a mover.
  void after_flush(const Step& step);

 private:
  void watch(SocketWatcher::Event event, Step step);

  Commons& commons_;
  /// Before the rest, so that it counts until they have gone.
  Quota::Share presence_;
  wire::StreamSocket socket_;
  std::optional<std::stop_callback<Step>> on_closing_;
  SocketWatcher::Time expiry_ = SocketWatcher::Time::max();
  /// The part of a `receive` that has arrived.
  std::string received_;
  std::deque<Loan> unsent_;
};

}  // namespace tensorhold
