// The C++ client.
//
//   tensorhold::Client hold("127.0.0.1:50051");
//   hold.put("a", tensorhold::Array::of<float>({1, 1, 1}));
//   hold.put("b", tensorhold::Array::of<float>({0, 0, 0}));
//   hold.run("average", {"a", "b"}, {"mean"}, {{"weights", tensorhold::Reals{3, 1}}});
//   std::vector<float> mean = hold.get("mean").values<float>();
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/array.h"
#include "engine/core/error.h"
#include "engine/core/op_info.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/core/server_info.h"
#include "tensorhold/expression.h"

namespace tensorhold {

inline constexpr const char* kDefaultAddress = "127.0.0.1:50051";

/// A group's members, by their names without the group's.
using Group = std::map<std::string, Array>;

struct ClientOptions {
  /// The deadline of each call. By default there is none.
  std::optional<std::chrono::milliseconds> timeout{};
};

/// A connection to a server, made on first use and again after a failure. Copies share it.
/// Thread-safe; every failure is an Error.
class Client {
 public:
  explicit Client(const std::string& address = kDefaultAddress, const ClientOptions& options = {});

  Version put(const std::string& name, const Array& array, const UploadOptions& options = {}) const;

  /// Replaces the group `name`, which ends in '/', whole or not at all.
  Version put_group(const std::string& name, const Group& members,
                    UploadOptions options = {}) const;

  Array get(const std::string& name) const;
  Group get_group(const std::string& name) const;

  /// Runs one op.
  OpReport run(std::string op, std::vector<Operand> inputs, std::vector<Operand> outputs = {},
               Attributes attributes = {}, std::string device = {}) const;

  /// Computes an expression into an array, a group or a view, in one request.
  Version assign(Operand output, const Expression& value) const;

  /// Computes an expression that is not a group, and reads it without storing it.
  Array evaluate(const Expression& value) const;

  /// Runs a list of ops, all or nothing.
  Response execute(const Request& request) const;

  /// Deletes arrays and groups, all or nothing. Returns the number of arrays.
  std::size_t remove(const std::vector<std::string>& names, bool missing_ok = false) const;

  ArrayInfo stat(const std::string& name) const;
  std::vector<ArrayInfo> list(const std::string& prefix = {}) const;
  ServerInfo info() const;
  std::vector<OpInfo> ops() const;

  /// Stores arrays of any size with bounded memory. `fill` is called with one buffer after another,
  /// and fills each with the next bytes of the arrays, laid end to end. If it throws, nothing is
  /// stored.
  Version upload(std::span<const ArraySpec> arrays,
                 const std::function<void(std::span<std::byte>)>& fill,
                 const UploadOptions& options = {}) const;

  /// Reads an array or a group with bounded memory. `begin` is called for each array in turn, and
  /// then `take` with the pieces of that array's data.
  void download(const Query& query, const std::function<void(const ArrayInfo&)>& begin,
                const std::function<void(std::span<const std::byte>)>& take) const;

 private:
  class Connection;
  std::shared_ptr<Connection> connection_;
};

}  // namespace tensorhold
