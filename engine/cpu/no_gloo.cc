#include "engine/core/fail.h"
#include "engine/cpu/gloo.h"

namespace tensorhold::cpu {

MeshOpener open_gloo(const std::string& /*interface*/) {
  fail(ErrorCode::kUnimplemented, "this program was built without Gloo, which clusters need");
}

}  // namespace tensorhold::cpu
