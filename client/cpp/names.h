// The server checks names too, but protobuf cannot carry one that is not UTF-8.
#pragma once

#include <vector>

#include "engine/core/name.h"
#include "engine/core/request.h"

namespace tensorhold {

inline void check_names(const std::vector<Op>& ops) {
  for (const Op& op : ops) {
    for (const auto* operands : {&op.inputs, &op.outputs}) {
      for (const Operand& operand : *operands) {
        if (const std::string* name = operand.name()) check_name(*name);
      }
    }
  }
}

inline void check_names(const Query& query) {
  check_name(query.name);
  check_names(query.ops);
}

inline void check_names(const Request& request) {
  check_names(request.ops);
  for (const std::string& name : request.temporaries) check_name(name);
  for (const std::string& name : request.fetch) check_name(name);
  for (const Precondition& precondition : request.preconditions) check_name(precondition.name);
}

}  // namespace tensorhold
