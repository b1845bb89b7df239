#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "engine/ops/layout.h"
#include "engine/runtime/device_array.h"

namespace tensorhold {

/// Some elements of a buffer. It owns nothing: for the length of a request, the store keeps its
/// arrays alive, and the schedule keeps those that the request makes.
struct ArrayView {
  const Buffer* buffer;
  Dtype dtype;
  Layout layout;

  static ArrayView of(const DeviceArray& array) {
    return {array.buffer.get(), array.type.dtype(), Layout::dense(array.type.shape())};
  }

  ArrayView with(Layout other) const { return {buffer, dtype, std::move(other)}; }

  /// `count` elements of a dense view, as a vector.
  ArrayView part(std::size_t first, std::size_t count) const {
    return with({{{static_cast<std::int64_t>(count), 1}},
                 layout.offset + static_cast<std::int64_t>(first)});
  }

  DeviceId device() const { return buffer->device; }
  Shape shape() const { return layout.shape(); }
  ArrayType type() const { return {dtype, shape()}; }
  std::size_t count() const { return layout.element_count(); }
  std::size_t size_bytes() const { return count() * size_of(dtype); }

  /// Of an element of the buffer.
  std::byte* address_of(std::int64_t offset) const {
    return buffer->block.get() + (offset * size_of(dtype));
  }

  /// The element whose indices are all 0.
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(address_of(layout.offset));
  }
};

}  // namespace tensorhold
