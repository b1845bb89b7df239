// Takes the place of blas.cc in a build that lacks cuBLAS's headers.
#include "engine/cuda/blas.h"

namespace tensorhold::cuda {

class Blas::Handle {};

Blas::Blas() = default;
Blas::~Blas() = default;

std::size_t Blas::prepare(const Matmul& /*product*/) { return 0; }

bool Blas::try_launch(const Queue& /*queue*/, const Matmul& /*product*/) { return false; }

}  // namespace tensorhold::cuda
