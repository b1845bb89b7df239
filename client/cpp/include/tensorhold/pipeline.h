#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/request.h"
#include "engine/core/response.h"

namespace tensorhold {

class Connection;
class PipelineStream;

/// Sends requests without waiting for their replies. The server runs them one after another, in the
/// order sent, and each all or nothing; one that fails does not stop the rest. Thread-safe.
///
/// Nothing is retried, since that could change the order. If the connection breaks, the requests
/// without a reply fail, and may or may not have run; and every later one fails without running.
class Pipeline {
 public:
  /// The reply to one request, which may outlast the pipeline. Unlike a std::future, it lets the
  /// thread that waits take the reply off the wire, which is sooner than hearing from another.
  class Future {
   public:
    Future() = default;

    /// Waits for the response, or throws the request's Error. It can be called once.
    Response get();

    /// Waits so long at most, and says whether `get` would no longer wait.
    bool wait_for(std::chrono::nanoseconds time) const;

   private:
    friend class Pipeline;

    std::weak_ptr<PipelineStream> stream_;
    std::future<Response> reply_;
  };

  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) noexcept;

  /// Waits for the replies. If that, or a wait for room, outlasts the client's timeout, the
  /// pipeline breaks.
  ~Pipeline();

  /// Blocks only while the server is megabytes behind.
  Future execute(const Request& request) const;

  /// The same, for one op.
  Future run(std::string op, std::vector<Operand> inputs, std::vector<Operand> outputs = {},
             Attributes attributes = {}, std::string device = {}) const;

 private:
  friend class Client;

  explicit Pipeline(std::shared_ptr<Connection> connection);

  std::shared_ptr<PipelineStream> stream_;
};

}  // namespace tensorhold
