#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/cluster/collective.h"
#include "engine/cluster/council.h"
#include "engine/cluster/roster.h"
#include "engine/cluster/rounds.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

/// One server's share of a collective, whose names it holds. Nothing that is stored changes until
/// the caller commits.
class CollectiveShare : Immovable {
 public:
  /// Opens the inputs, and has the servers agree on names, shapes and dtypes.
  CollectiveShare(Machine& machine, const Store& store, const Council& council,
                  const Collective& collective);

  /// Where most of its bytes belong.
  DeviceId home() const;

  /// Has the servers take all the memory that they need, with the buckets on `device`.
  void prepare(DeviceId device, std::size_t bucket_bytes);

  /// Returns once every server has its results.
  Store::Changes run(Communicator& communicator);

 private:
  bool is_broadcast() const { return collective_.kind == Collective::Kind::kBroadcast; }
  bool is_source() const { return council_.seat().rank == collective_.source; }

  bool has_inputs();
  Roster open_inputs();
  std::vector<std::int64_t> poll_extents() const;
  DeviceArray new_result(const std::string& member, const ArrayType& type);
  std::vector<Round> plan(Cutting cutting);
  std::vector<Round> plan_joints(Cutting cutting);
  void bind_results();

  Machine& machine_;
  const Council& council_;
  const Collective& collective_;
  Transaction transaction_;
  /// That of the source.
  Roster roster_;
  std::vector<DeviceArray> inputs_;
  /// For a concat: those of the first server's inputs along the axis, then the second's, and so on.
  std::vector<std::int64_t> extents_;
  std::vector<DeviceArray> results_;
  std::unique_ptr<const Exchange> exchange_;
  std::unique_ptr<Store::Changes> changes_;
};

}  // namespace tensorhold
