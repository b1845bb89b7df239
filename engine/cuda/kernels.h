// The GPU's implementation of each command.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "engine/device/command.h"

namespace tensorhold::cuda {

class Blas;

/// Where a kernel is launched. Its GPU is the calling thread's current one.
struct Queue {
  cudaStream_t stream;
  /// For argument tables that are too large to travel with the launch.
  cudaMemPool_t pool;
  Blas& blas;
  /// As much as `scratch_bytes`, or for a product Blas, asks for.
  std::byte* scratch;
};

void launch(const Queue& queue, const Copy& copy);
void launch(const Queue& queue, const WeightedSum& sum);
void launch(const Queue& queue, const TrimmedMean& mean);
void launch(const Queue& queue, const Elementwise& command);
void launch(const Queue& queue, const Join& join);
void launch(const Queue& queue, const Gather& gather);
void launch(const Queue& queue, const Permute& permute);
void launch(const Queue& queue, const Sort& sort);
void launch(const Queue& queue, const Matmul& product);
void launch(const Queue& queue, const Batch<WeightedSum>& batch);
void launch(const Queue& queue, const Batch<TrimmedMean>& batch);
void launch(const Queue& queue, const Batch<Elementwise>& batch);
void launch(const Queue& queue, const Batch<Reduce>& batch);
void launch(const Queue& queue, const Batch<Copy>& batch);
void launch(const Queue& queue, const Batch<Join>& batch);
void launch(const Queue& queue, const Batch<EncodeBitmap>& batch);
void launch(const Queue& queue, const Batch<DecodeBitmap>& batch);
void launch(const Queue& queue, const Batch<SelectEntries>& batch);
void launch(const Queue& queue, const Batch<EncodeThreshold>& batch);
void launch(const Queue& queue, const Batch<CheckEntries>& batch);
void launch(const Queue& queue, const Batch<DecodeThreshold>& batch);

/// Any other command is a batch of one.
template <class Kind>
void launch(const Queue& queue, const Kind& command) {
  launch(queue, Batch<Kind>{{command}});
}

// These need the GPU to be the current one, too.
std::size_t scratch_bytes(const TrimmedMean& mean);
std::size_t scratch_bytes(const Sort& sort);
std::size_t scratch_bytes(const Reduce& reduce);
std::size_t scratch_bytes(const CheckEntries& check);
std::size_t scratch_bytes(const Batch<TrimmedMean>& batch);

/// The commands of any other batch have their own, one after another.
template <class Kind>
  requires requires(Kind command) { scratch_bytes(command); }
std::size_t scratch_bytes(const Batch<Kind>& batch) {
  std::size_t total = 0;
  for (const Kind& command : batch.commands) total += scratch_bytes(command);
  return total;
}

/// Throws if this program holds no code that the current GPU can run.
void check_kernels_load();

}  // namespace tensorhold::cuda
