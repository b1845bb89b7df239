#include "engine/core/array.h"

#include "engine/core/fail.h"

namespace tensorhold {

Array::Array(ArrayType type, std::vector<std::byte> bytes)
    : type_(std::move(type)), bytes_(std::move(bytes)) {
  check_data_size(type_, bytes_.size());
}

void Array::check_dtype(Dtype wanted) const {
  if (wanted != type_.dtype()) {
    reject("the array holds {}, not {}", to_string(type_.dtype()), to_string(wanted));
  }
}

}  // namespace tensorhold
