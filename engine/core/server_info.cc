#include "engine/core/server_info.h"

namespace tensorhold {

std::string_view release_version() { return TENSORHOLD_VERSION; }

std::string_view to_string(LinkState state) {
  switch (state) {
    case LinkState::kWorking: return "working";
    case LinkState::kAbsent: return "absent";
    case LinkState::kDisabled: return "disabled";
    case LinkState::kFaulty: return "faulty";
  }
  return "unknown";
}

}  // namespace tensorhold
