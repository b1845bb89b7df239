#include "engine/cuda/blas.h"

#include <cublas_v2.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/device/shared_library.h"

namespace tensorhold::cuda {
namespace {

using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                            const void*, const void*, cudaDataType, int, long long, const void*,
                            cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                            long long, int, cublasComputeType_t, cublasGemmAlgo_t);

struct Library {
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetMathMode) set_math_mode;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  Gemm* gemm;
};

std::optional<Library> load_library() {
  const SharedLibrary file(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR));
  Library library{};
  const bool is_whole = file.find(library.create, "cublasCreate_v2") &&
                        file.find(library.destroy, "cublasDestroy_v2") &&
                        file.find(library.set_math_mode, "cublasSetMathMode") &&
                        file.find(library.set_stream, "cublasSetStream_v2") &&
                        file.find(library.set_workspace, "cublasSetWorkspace_v2") &&
                        file.find(library.gemm, "cublasGemmStridedBatchedEx");
  return is_whole ? std::optional(library) : std::nullopt;
}

void check_blas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::kResourceExhausted
                                            : ErrorCode::kUnavailable,
       "cuBLAS failed to {}, with status {}", action, static_cast<int>(status));
}

bool suits_blas(const Matmul& product) {
  return is_float(product.dtype) && std::in_range<int>(std::max({product.batch, product.rows,
                                                                 product.depth, product.columns}));
}

/// What NVIDIA recommends, for the latest GPUs if the product is large.
std::size_t workspace_bytes(const Matmul& product) {
  return std::max({product.rows, product.depth, product.columns}) >= 1024 ? 32 * kMiB : 4 * kMiB;
}

cudaDataType data_type(Dtype dtype) {
  switch (dtype) {
    case Dtype::kFloat16: return CUDA_R_16F;
    case Dtype::kBFloat16: return CUDA_R_16BF;
    case Dtype::kFloat32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

}  // namespace

class Blas::Handle : Immovable {
 public:
  explicit Handle(const Library& library) : library_(library) {
    check_blas(library_.create(&handle_), "start");
  }

  ~Handle() { library_.destroy(handle_); }

  bool try_launch(const Queue& queue, const Matmul& product) const {
    check_blas(library_.set_math_mode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "set its precision");
    check_blas(library_.set_stream(handle_, queue.stream), "take a stream");
    check_blas(library_.set_workspace(handle_, queue.scratch, workspace_bytes(product)),
               "take its memory");
    const cublasStatus_t status = product.dtype == Dtype::kFloat64
                                      ? multiply<double>(product, CUBLAS_COMPUTE_64F)
                                      : multiply<float>(product, CUBLAS_COMPUTE_32F);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH)
      return false;
    check_blas(status, "multiply");
    return true;
  }

 private:
  /// cuBLAS sees every matrix transposed, so it multiplies right by left.
  template <class Sum>
  cublasStatus_t multiply(const Matmul& product, cublasComputeType_t precision) const {
    const auto rows = static_cast<int>(product.rows);
    const auto depth = static_cast<int>(product.depth);
    const auto columns = static_cast<int>(product.columns);
    const Factor& left = product.left;
    const Factor& right = product.right;
    const cudaDataType type = data_type(product.dtype);
    const Sum one = 1;
    const Sum zero = 0;
    return library_.gemm(handle_, right.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                         left.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, columns, rows, depth, &one,
                         right.data, type, right.is_transposed ? depth : columns,
                         right.is_shared ? 0 : 1LL * depth * columns, left.data, type,
                         left.is_transposed ? rows : depth, left.is_shared ? 0 : 1LL * rows * depth,
                         &zero, product.destination, type, columns, 1LL * rows * columns,
                         static_cast<int>(product.batch), precision, CUBLAS_GEMM_DEFAULT);
  }

  Library library_;
  cublasHandle_t handle_ = nullptr;
};

Blas::Blas() = default;
Blas::~Blas() = default;

std::size_t Blas::prepare(const Matmul& product) {
  if (!suits_blas(product)) return 0;
  static const std::optional<Library> library = load_library();
  if (!library) return 0;
  const std::scoped_lock lock(mutex_);
  if (!handle_) handle_ = std::make_unique<Handle>(*library);
  return workspace_bytes(product);
}

bool Blas::try_launch(const Queue& queue, const Matmul& product) {
  const std::scoped_lock lock(mutex_);
  return handle_ && suits_blas(product) && handle_->try_launch(queue, product);
}

}  // namespace tensorhold::cuda
