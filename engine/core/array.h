// Arrays as the engine and its clients describe them to each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/core/array_type.h"
#include "engine/core/bytes.h"

namespace tensorhold {

/// Identifies one write. Versions only grow; 0 stands for "no such array".
using Version = std::uint64_t;

/// An array that is about to be uploaded.
struct ArraySpec {
  std::string name;
  ArrayType type;
  /// Whether its bytes arrive with the first axis varying fastest. It is stored row-major anyway.
  bool column_major = false;
};

/// A stored array.
struct ArrayInfo {
  std::string name;
  ArrayType type;
  Version version = 0;
  std::string device;
  /// What is left of its time to live, if it has one.
  std::optional<double> ttl_seconds{};
  /// Whether it goes when a client's session does.
  bool scratch = false;
};

/// The size of the data of arrays, which are anything with a `type`.
template <class Arrays>
std::size_t bytes_in(const Arrays& arrays) {
  std::size_t total = 0;
  for (const auto& array : arrays) total += array.type.size_bytes();
  return total;
}

/// The stored arrays of a group, together.
struct GroupInfo {
  std::string name;
  std::size_t array_count = 0;
  std::size_t size_bytes = 0;
  /// That of its newest member.
  Version version = 0;
};

/// An array on the host. Its elements cannot be changed through it, so copies share them.
class Array {
 public:
  /// Refuses `bytes` of any size but that of `type`.
  Array(ArrayType type, std::vector<std::byte> bytes);

  /// The same, for bytes that stay where they are.
  static Array borrow(ArrayType type, Loan loan);

  /// The values must outlive the array and its copies.
  template <class T>
  static Array borrow(Shape shape, std::span<T> values) {
    return borrow({dtype_of<std::remove_const_t<T>>(), std::move(shape)}, {std::as_bytes(values)});
  }

  template <class T>
  static Array of(Shape shape, const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return {ArrayType(dtype_of<T>(), std::move(shape)), {bytes.begin(), bytes.end()}};
  }

  /// An array of rank 1.
  template <class T>
  static Array of(const std::vector<T>& values) {
    return of<T>({static_cast<std::int64_t>(values.size())}, values);
  }

  const ArrayType& type() const { return type_; }
  Bytes bytes() const { return data_.bytes; }

  /// The elements in row-major order. Refuses any T but the array's own element type.
  template <class T>
  std::span<const T> values() const& {
    check_dtype(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), type_.element_count()};
  }

  /// The same for an array that is about to be destroyed, and so cannot lend its elements.
  template <class T>
  std::vector<T> values() const&& {
    const std::span<const T> lent = values<T>();
    return {lent.begin(), lent.end()};
  }

  /// Equal types and equal bits.
  bool operator==(const Array& other) const;

 private:
  Array(Loan data, ArrayType type);

  void check_dtype(Dtype wanted) const;

  ArrayType type_;
  Loan data_;
};

}  // namespace tensorhold
