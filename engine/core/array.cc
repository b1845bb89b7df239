#include "engine/core/array.h"

#include <cstring>

#include "engine/core/fail.h"

namespace tensorhold {

Array::Array(Loan data, ArrayType type) : type_(std::move(type)), data_(std::move(data)) {
  check_data_size(type_, data_.bytes.size());
}

Array::Array(ArrayType type, std::vector<std::byte> bytes)
    : Array(Loan::of(std::move(bytes)), std::move(type)) {}

Array Array::borrow(ArrayType type, Loan loan) { return {std::move(loan), std::move(type)}; }

bool Array::operator==(const Array& other) const {
  return type_ == other.type_ &&
         (bytes().empty() ||
          std::memcmp(bytes().data(), other.bytes().data(), bytes().size()) == 0);
}

void Array::check_dtype(Dtype wanted) const {
  if (wanted != type_.dtype()) {
    reject("the array holds {}, not {}", to_string(type_.dtype()), to_string(wanted));
  }
}

}  // namespace tensorhold
