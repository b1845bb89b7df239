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
#include <utility>
#include <vector>

#include "engine/core/array.h"
#include "engine/core/error.h"
#include "engine/core/op_info.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/core/server_info.h"
#include "engine/core/stats.h"
#include "tensorhold/expression.h"
#include "tensorhold/pipeline.h"

namespace tensorhold {

inline constexpr const char* kDefaultAddress = "127.0.0.1:50051";

/// A group's members, by their names without the group's.
using Group = std::map<std::string, Array>;

/// Each text but the last is the path of a PEM file, or empty.
struct Tls {
  /// The authorities that may have signed the server's certificate. By default, the system's.
  std::string ca{};
  /// The client's own certificate and its key, for a server that asks for one.
  std::string client_cert{};
  std::string client_key{};
  /// The name that the server's certificate must have. By default, the host in its address.
  std::string server_name{};
};

struct ClientOptions {
  /// The deadline of each call, retries included. By default there is none.
  std::optional<std::chrono::milliseconds> timeout{};
  /// How long a call may pause in all, between retries after the connection has failed. A retried
  /// write counts once.
  std::chrono::milliseconds retry_for = std::chrono::seconds(10);
  /// How many stripes of a transfer move at once, each on a connection of its own: 1 to 64.
  std::size_t connections = 8;
  /// Whether to move arrays through shared memory, if the server is on this machine.
  bool shared_memory = true;
  /// Whether to move them on express connections otherwise, if the server takes those. They are
  /// faster than gRPC's, and are never used with TLS.
  bool express = true;
  /// Without it, nothing is encrypted.
  std::optional<Tls> tls{};
  /// A bearer token, for a server that has tokens.
  std::string token{};
};

/// Fills a buffer with the bytes from an offset on, of arrays laid end to end. Offsets ascend
/// without gaps, and go back to 0 for a retry.
using ByteSource = std::function<void(std::size_t offset, std::span<std::byte> buffer)>;

/// Reads the data of arrays laid end to end: each call fills a buffer with the next bytes.
using ByteReader = std::function<void(std::span<std::byte> buffer)>;

/// Takes the arrays of a download, whose data it may read while it runs.
using Receiver = std::function<void(std::span<const ArrayInfo> arrays, const ByteReader& read)>;

/// Says where one array of a download is to go: a buffer of just its size.
using Placer = std::function<std::span<std::byte>(const ArrayInfo& array)>;

/// Memory for arrays, which lasts until its last copy is gone.
class Allocation {
 public:
  std::span<std::byte> bytes() const { return {data_.get(), size_}; }

  template <class T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(data_.get()), size_ / sizeof(T)};
  }

  /// Whether it was made in memory that the server shares.
  bool is_shared() const { return is_shared_; }

 private:
  friend class Client;

  Allocation(std::shared_ptr<std::byte> data, std::size_t size, bool is_shared)
      : data_(std::move(data)), size_(size), is_shared_(is_shared) {}

  std::shared_ptr<std::byte> data_;
  std::size_t size_;
  bool is_shared_;
};

/// The options of an upload that adds its arrays, which lie in kContribution, to a running sum. The
/// op `contribute` describes the rest.
PutOptions contribution_to(const std::string& sum, double weight = 1,
                           const std::string& contributor = {});
inline constexpr const char* kContribution = "~contribution/";

/// A connection to a server, made on first use and again after a failure. Copies share it.
/// Thread-safe; every failure is an Error. A write that has no request id is given one.
class Client {
 public:
  explicit Client(const std::string& address = kDefaultAddress, const ClientOptions& options = {});

  Version put(const std::string& name, const Array& array, const PutOptions& options = {}) const;

  /// Stores arrays of any size with bounded memory. If `source` throws, nothing is stored.
  Version put(std::span<const ArraySpec> arrays, const ByteSource& source,
              const PutOptions& options = {}) const;

  /// Replaces the group `name`, which ends in '/', whole or not at all.
  Version put_group(const std::string& name, const Group& members, PutOptions options = {}) const;

  /// Adds a model to the running sum `sum`, whole or not at all.
  Version contribute(const std::string& sum, const Group& model, double weight = 1,
                     const std::string& contributor = {}) const;

  Array get(const std::string& name) const;
  Group get_group(const std::string& name) const;

  /// Reads an array into the caller's memory, and refuses one of another dtype or size. After any
  /// other failure the memory holds anything; and if it is shared, the server may yet write to it.
  template <class T>
  ArrayInfo get(const std::string& name, std::span<T> values) const {
    return get(name, dtype_of<T>(), std::as_writable_bytes(values));
  }
  ArrayInfo get(const std::string& name, Dtype dtype, std::span<std::byte> bytes) const;

  /// The same for a group, a view or an expression. For a retry, `place` is called again.
  std::vector<ArrayInfo> get(const Query& query, const Placer& place) const;

  /// Reads an array or a group with bounded memory. For a retry, `receive` is called again.
  void get(const Query& query, const Receiver& receive) const;

  /// Uninitialised memory. If it can be shared with the server, arrays in it move with no copy on
  /// the host; see Array::borrow. Otherwise it is ordinary memory.
  Allocation allocate(std::size_t size_bytes) const;

  /// Runs one op.
  OpReport run(std::string op, std::vector<Operand> inputs, std::vector<Operand> outputs = {},
               Attributes attributes = {}, std::string device = {}) const;

  /// Computes an expression into an array, a group or a view, in one request.
  Version assign(Operand output, const Expression& value) const;

  /// Computes an expression that is not a group, and reads it without storing it.
  Array evaluate(const Expression& value) const;

  /// Runs a list of ops, all or nothing.
  Response execute(const Request& request) const;

  /// For many small requests.
  Pipeline pipeline() const;

  /// Gives an array or a group another name, replacing whatever had it.
  Version rename(const std::string& from, const std::string& to) const;

  /// Deletes arrays and groups, all or nothing. Returns the number of arrays.
  std::size_t remove(const std::vector<std::string>& names,
                     const DeleteOptions& options = {}) const;

  /// Blocks until the expectation is met. Throws kDeadlineExceeded after `timeout`, which by
  /// default is the client's.
  Arrival wait(const Expectation& expectation,
               std::optional<std::chrono::milliseconds> timeout = {}) const;

  /// The lifetime of scratch arrays, which go when the last copy of this client does, or when its
  /// connection breaks. Ask for it anew for each write.
  Lifetime scratch() const;

  /// Returns once the server's data directory has every write that has been answered.
  SnapshotInfo snapshot() const;

  ArrayInfo stat(const std::string& name) const;
  GroupInfo stat_group(const std::string& name) const;
  std::vector<ArrayInfo> list(const std::string& prefix = {}) const;
  ServerInfo info() const;
  Stats stats() const;
  std::vector<OpInfo> ops() const;

 private:
  friend class Cluster;

  std::shared_ptr<Connection> connection_;
};

}  // namespace tensorhold
