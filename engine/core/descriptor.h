// Owners of file descriptors and of their mappings.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "engine/core/bytes.h"
#include "engine/core/error.h"

namespace tensorhold {

/// Throws with the text of `errno`. `action` completes "cannot ...".
[[noreturn]] void fail_with_errno(ErrorCode code, std::string_view action);

/// An open file or socket, or none if its number is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// Whether a new one has taken one of the last that the process may open, which a server keeps
  /// for its snapshots.
  bool is_one_of_the_last() const;

  /// Leaves closing it to the caller.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// The start of a file, to read and write. It outlasts the descriptor.
class Mapping {
 public:
  Mapping(const Descriptor& file, std::size_t size);

  WritableBytes bytes() const { return {data_.get(), data_.get_deleter().size}; }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* data) const noexcept;
  };

  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace tensorhold
