// The header of NumPy's .npy files.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "engine/core/array_type.h"

namespace tensorhold::cli {

struct NpyHeader {
  ArrayType type;
  bool is_big_endian = false;
  bool column_major = false;
  /// Of the header itself.
  std::size_t size_bytes = 0;
};

/// Reads the next bytes of a file, and says how many: fewer than asked only at its end.
using ReadSome = std::function<std::size_t(std::span<std::byte>)>;

/// Reads versions 1 to 3, and stops at the data. NumPy has no bfloat16; ml_dtypes saves one
/// as two raw bytes ('V2'), and so that is read, and written, as bfloat16.
NpyHeader read_npy_header(const ReadSome& file);

/// What precedes row-major, little-endian data.
std::string format_npy_header(const ArrayType& type);

}  // namespace tensorhold::cli
