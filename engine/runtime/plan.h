#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/immovable.h"
#include "engine/core/name.h"
#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// Calls `step(i)` for each op of a request, and names the op in any error.
template <class Step>
void for_each_op(const Request& request, const Step& step) {
  for (std::size_t i = 0; i < request.ops.size(); ++i) {
    try {
      step(i);
    } catch (const Error& error) {
      const std::string name = quote(request.ops[i].name);
      throw error.within(request.ops.size() == 1 ? "op " + name
                                                 : fmt::format("op {} ({})", i, name));
    }
  }
}

/// A checked request with its names bound, its memory allocated and its commands listed. Until it
/// runs, nothing that is stored has changed.
class Plan : Immovable {
 public:
  Plan(Machine& machine, const Store& store, const Request& request, const Prelude& prelude,
       Policy policy);

  Workspace& workspace() { return workspace_; }
  const std::vector<OpReport>& reports() const { return response_.reports; }

  /// Adds copies of arrays and groups to the response.
  void fetch(const std::vector<std::string>& names);

  Response run_and_commit(Store& store);

 private:
  void fetch_array(const std::string& name);

  const Request& request_;
  Workspace workspace_;
  Response response_;
};

}  // namespace tensorhold
