#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "engine/core/immovable.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// cuBLAS on one GPU, which is the current one in every call. The library is loaded on first use,
/// so that the server also starts, and multiplies, where it is not installed. Thread-safe.
class Blas : Immovable {
 public:
  Blas();
  ~Blas();

  /// Gets ready for a product, and returns the scratch memory that it needs.
  std::size_t prepare(const Matmul& product);

  /// Launches a prepared product; false if cuBLAS is missing, or cannot do this one.
  bool try_launch(const Queue& queue, const Matmul& product);

 private:
  class Handle;

  std::mutex mutex_;
  std::unique_ptr<Handle> handle_;
};

}  // namespace tensorhold::cuda
