#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>

#include "engine/core/request.h"
#include "engine/runtime/name_set.h"

namespace tensorhold {

/// How long a request needs each of its temporaries. It must not outlive the request.
class Liveness {
 public:
  Liveness(const Request& request, const NameSet& temporaries);

  /// Whether the op numbered `op`, a later one or the reply may use the value of an array.
  bool is_used_from(std::string_view name, std::size_t op) const;

 private:
  /// By the names of arrays and groups.
  std::unordered_map<std::string_view, std::size_t> last_use_;
};

}  // namespace tensorhold
