// The life of an Execute request: check, claim, plan, run, commit.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "engine/core/request.h"
#include "engine/core/response.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/store.h"
#include "engine/runtime/transfer.h"
#include "engine/runtime/workspace.h"

namespace tensorhold {

/// Throws kCancelled if a stop was requested.
void check_not_cancelled(const std::stop_token& stop);

/// Makes every check that needs no arrays, and returns the names that the request needs. It
/// writes `writes` besides what its ops do.
Claims check_request(const Request& request, std::vector<std::string> writes = {});

/// Runs a checked request, whose claims the caller holds. A stop that is requested before the
/// devices start cancels it.
Response execute_request(Machine& machine, Store& store, const Request& request,
                         const std::stop_token& stop, const Prelude& prelude = {});

/// Runs a checked request that writes only temporaries, and opens the one name that it fetches.
Download evaluate_request(Machine& machine, const Store& store, const Request& request);

}  // namespace tensorhold
