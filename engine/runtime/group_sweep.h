#pragma once

#include <cstddef>
#include <vector>

#include "engine/runtime/batching.h"
#include "engine/runtime/combiner.h"
#include "engine/runtime/groups.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {

/// An op across whole models. It plans the members whose operands lie on one device, or on GPUs
/// that are all linked, in a fraction of the usual time, and gives each device a few launches.
class GroupSweep {
 public:
  GroupSweep(Workspace& workspace, const Call& call, const Members& members, Combiner& combiner);

  /// Returns the members that it has left to the general planner, which reports any mistake in
  /// them.
  std::vector<std::size_t> plan();

 private:
  bool suits() const;
  std::vector<std::size_t> choose_head_start() const;
  bool try_add(std::size_t member);
  bool add_source(const DeviceArray& array);
  bool are_linked() const;
  void add_result(Transaction::Slot& slot, const ArrayType& type, DeviceId device);
  void add_shares(const SumFormula& formula, std::size_t count, DeviceId home);
  void add_share(const SumFormula& formula, const Share& share);
  void flush();

  Workspace& workspace_;
  const Call& call_;
  const Members& members_;
  Combiner& combiner_;
  /// By device.
  std::vector<Batcher> batchers_;

  // The member in hand. These keep their memory from one to the next.
  std::vector<Source> sources_;
  std::vector<Destination> results_;
  std::vector<std::size_t> held_;
  std::vector<const std::byte*> read_;
  std::vector<std::byte*> written_;
};

}  // namespace tensorhold
