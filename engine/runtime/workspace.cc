#include "engine/runtime/workspace.h"

#include <algorithm>

namespace tensorhold {

DeviceArray Workspace::input(const Operand& operand) {
  if (const Array* value = operand.array()) {
    DeviceArray array = scratch(value->type(), {.device = kHostId, .is_required = true});
    std::ranges::copy(value->bytes(), array.data());
    return array;
  }
  const DeviceArray& array = transaction_.read(*operand.name()).array;
  schedule_.retain(array.buffer);
  return array;
}

DeviceArray Workspace::scratch(const ArrayType& type, Placement placement) {
  DeviceArray array = allocate(machine(), type, placement);
  schedule_.retain(array.buffer);
  return array;
}

DeviceArray Workspace::output(std::string_view name, const ArrayType& type, Placement placement) {
  const bool reuses = can_reuse(name, type, placement);
  DeviceArray array = reuses ? input(std::string(name)) : scratch(type, placement);
  if (reuses && transaction_.sharing(name) == Sharing::kStoreOnly)
    schedule_.overwrite(array.buffer);
  transaction_.write(name, array);
  return array;
}

bool Workspace::can_reuse(std::string_view name, const ArrayType& type, Placement placement) {
  const StoredArray* old = transaction_.find(name);
  if (old == nullptr || old->array.type != type || old->array.device() != placement.device ||
      old->array.buffer->damaged) {
    return false;
  }
  const Sharing sharing = transaction_.sharing(name);
  return sharing == Sharing::kPrivate ||
         (sharing == Sharing::kStoreOnly && overwriting_ == Overwriting::kAllowed);
}

}  // namespace tensorhold
