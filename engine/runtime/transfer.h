// The arrays of an upload or a download, whose data moves by Stripe. Each object is used by one
// thread at a time, and must not outlive its engine.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/request.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/stripe.h"
#include "engine/runtime/transaction.h"

namespace tensorhold {

class Workspace;

/// Arrays that are being filled, and that nobody else can see yet; and the request that stores
/// them.
class Upload {
 public:
  /// Makes every check that needs no data.
  Upload(Machine& machine, std::vector<ArraySpec> arrays, PutOptions options);

  const Request& request() const { return request_; }
  const Claims& claims() const { return claims_; }
  Clock::time_point received() const { return received_; }
  const Intake::Need& need() const { return need_; }

  /// Whether its arrays are all temporaries.
  bool is_passing() const { return is_passing_; }

  /// Takes all the memory, which must come before the rest. `pass` is held for as long as that is.
  void allocate(Intake::Pass pass = nullptr);

  const std::shared_ptr<Cargo>& cargo() const { return cargo_; }

  /// Refuses an upload that lacks bytes.
  void check_complete() const { cargo_->check_complete(); }

  /// Gives the arrays their names, for the request's ops.
  void bind(Workspace& workspace) const;

 private:
  Machine* machine_;
  std::vector<ArraySpec> specs_;
  std::string replaced_group_;
  Intake::Need need_;
  Request request_;
  Claims claims_;
  Clock::time_point received_ = Clock::now();
  bool is_passing_ = false;
  std::shared_ptr<Cargo> cargo_;
};

/// Arrays as they were at one moment. Later writes go to other buffers.
class Download {
 public:
  /// Opens an array or a group, which the caller holds a lock on.
  static Download open(Machine& machine, Transaction& transaction, const std::string& name);

  const std::vector<ArrayInfo>& arrays() const { return infos_; }
  const std::shared_ptr<Cargo>& cargo() const { return cargo_; }

 private:
  Download(std::vector<ArrayInfo> infos, std::shared_ptr<Cargo> cargo)
      : infos_(std::move(infos)), cargo_(std::move(cargo)) {}

  std::vector<ArrayInfo> infos_;
  std::shared_ptr<Cargo> cargo_;
};

}  // namespace tensorhold
