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
  /// The deadline of each call, retries included. By default there is none.
  std::optional<std::chrono::milliseconds> timeout{};
  /// How long a call may pause in all, between retries after the connection has failed. A retried
  /// write counts once.
  std::chrono::milliseconds retry_for = std::chrono::seconds(10);
};

/// Fills a buffer with the bytes from an offset on, of arrays laid end to end. Offsets ascend
/// without gaps, and go back to 0 for a retry.
using ByteSource = std::function<void(std::size_t offset, std::span<std::byte> buffer)>;

/// Reads the data of arrays laid end to end: each call fills a buffer with the next bytes.
using ByteReader = std::function<void(std::span<std::byte> buffer)>;

/// Takes the arrays of a download, whose data it may read while it runs.
using Receiver = std::function<void(std::span<const ArrayInfo> arrays, const ByteReader& read)>;

/// The options of an upload that adds its arrays, which lie in kContribution, to a running sum. The
/// op `contribute` describes the rest.
UploadOptions contribution_to(const std::string& sum, double weight = 1,
                              const std::string& contributor = {});
inline constexpr const char* kContribution = "~contribution/";

class Connection;

/// A connection to a server, made on first use and again after a failure. Copies share it.
/// Thread-safe; every failure is an Error. A write that has no request id is given one.
class Client {
 public:
  explicit Client(const std::string& address = kDefaultAddress, const ClientOptions& options = {});

  Version put(const std::string& name, const Array& array, const UploadOptions& options = {}) const;

  /// Replaces the group `name`, which ends in '/', whole or not at all.
  Version put_group(const std::string& name, const Group& members,
                    UploadOptions options = {}) const;

  /// Adds a model to the running sum `sum`, whole or not at all.
  Version contribute(const std::string& sum, const Group& model, double weight = 1,
                     const std::string& contributor = {}) const;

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

  /// Gives an array or a group another name, replacing whatever had it.
  Version rename(const std::string& from, const std::string& to) const;

  /// Deletes arrays and groups, all or nothing. Returns the number of arrays.
  std::size_t remove(const std::vector<std::string>& names, bool missing_ok = false) const;

  /// Blocks until the expectation is met. Throws kDeadlineExceeded after `timeout`, which by
  /// default is the client's.
  Arrival wait(const Expectation& expectation,
               std::optional<std::chrono::milliseconds> timeout = {}) const;

  /// The lifetime of scratch arrays, which go when the last copy of this client does, or when its
  /// connection breaks. Ask for it anew for each write.
  Lifetime scratch() const;

  ArrayInfo stat(const std::string& name) const;
  GroupInfo stat_group(const std::string& name) const;
  std::vector<ArrayInfo> list(const std::string& prefix = {}) const;
  ServerInfo info() const;
  std::vector<OpInfo> ops() const;

  /// Stores arrays of any size with bounded memory. If `source` throws, nothing is stored.
  Version upload(std::span<const ArraySpec> arrays, const ByteSource& source,
                 const UploadOptions& options = {}) const;

  /// Reads an array or a group with bounded memory. For a retry, `receive` is called again.
  void download(const Query& query, const Receiver& receive) const;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace tensorhold
