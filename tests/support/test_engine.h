#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/error.h"
#include "engine/runtime/engine.h"
#include "tests/support/simulator.h"

namespace tensorhold {

void PrintTo(const Array& array, std::ostream* out);

namespace testing {

/// An engine with the one-line calls of a client.
class TestEngine : public Engine {
 public:
  using Engine::Engine;

  /// The host alone.
  TestEngine();

  /// Cuts work small, so that small arrays are shared among GPUs and staged in many pieces.
  static MachineOptions fine_grained();

  explicit TestEngine(const Simulator& simulator, MachineOptions options = fine_grained());

  Version put(const std::string& name, const Array& array, const std::string& device = {});
  Version send(Upload upload, Bytes bytes);
  Array get(const std::string& name);
  Response run_request(Request request) { return run(execute(std::move(request))); }
  OpReport run_op(Op op) { return run_request({.ops = {std::move(op)}}).reports.at(0); }

  std::vector<std::string> names() const;
  std::vector<std::string> device_names() const;

  /// On all devices together.
  std::size_t memory_used() const;
};

std::vector<std::byte> read_all(const Download& download);

/// Whether the condition comes to hold within ten seconds.
bool eventually(const std::function<bool()>& condition);

/// Fails the test unless `action` throws an Error with this code, and `text` in its message.
void expect_error(ErrorCode code, std::string_view text, const std::function<void()>& action);

inline void expect_refusal(std::string_view text, const std::function<void()>& action) {
  expect_error(ErrorCode::kInvalidArgument, text, action);
}

inline Array floats(const std::vector<float>& values) { return Array::of(values); }

}  // namespace testing
}  // namespace tensorhold
