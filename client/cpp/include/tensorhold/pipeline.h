#pragma once

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/request.h"
#include "engine/core/response.h"

namespace tensorhold {

class Connection;

/// Sends requests without waiting for their replies. The server runs them one after another, in the
/// order sent, and each all or nothing; one that fails does not stop the rest. Thread-safe.
///
/// Nothing is retried, since that could change the order. If the connection breaks, the requests
/// without a reply fail, and may or may not have run; and every later one fails without running.
class Pipeline {
 public:
  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) noexcept;

  /// Waits for the replies. If that, or a wait for room, outlasts the client's timeout, the
  /// pipeline breaks.
  ~Pipeline();

  /// Blocks only while the server is megabytes behind. The future throws the request's Error.
  std::future<Response> execute(const Request& request) const;

  /// The same, for one op.
  std::future<Response> run(std::string op, std::vector<Operand> inputs,
                            std::vector<Operand> outputs = {}, Attributes attributes = {},
                            std::string device = {}) const;

 private:
  friend class Client;
  class Stream;

  explicit Pipeline(std::shared_ptr<Connection> connection);

  std::unique_ptr<Stream> stream_;
};

}  // namespace tensorhold
