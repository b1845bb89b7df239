// Kernels that run one command, or a batch of them, from the same code.
//
// A *task* is a kernel's arguments, with `blocks()` and a device function `run(block)`.
#pragma once

#include <span>
#include <vector>

#include "engine/cuda/block_index.cuh"

namespace tensorhold::cuda {

/// The calling thread's number, if its block has the number `block`.
__device__ inline std::size_t thread_in(unsigned block) {
  return std::size_t{block} * kBlockThreads + threadIdx.x;
}

template <class Task>
__global__ void __launch_bounds__(kBlockThreads) run_task(const __grid_constant__ Task task) {
  task.run(blockIdx.x);
}

template <class Task>
__global__ void __launch_bounds__(kBlockThreads)
    run_listed(const Task* __restrict__ tasks, const BlockIndex index) {
  const auto [command, block] = index.find(blockIdx.x);
  const Task task = tasks[command];
  task.run(block);
}

/// Launches tasks that are independent of each other, in one grid.
template <class Task>
void start_listed(const Queue& queue, const std::vector<Task>& tasks) {
  BlockRuns runs;
  for (const Task& task : tasks) runs.add(task.blocks());
  if (runs.total() == 0) return;
  DeviceTables tables(queue, tasks.size() * (sizeof(Task) + BlockRuns::kTableBytes));
  const Task* listed = tables.add(tasks);
  const BlockIndex index = runs.add_to(tables);
  tables.upload();
  start(queue, run_listed<Task>, {runs.total()}, listed, index);
}

/// The same, but a lone task travels with its launch, which is quicker.
template <class Task>
void start_tasks(const Queue& queue, const std::vector<Task>& tasks) {
  if (tasks.size() != 1) return start_listed(queue, tasks);
  if (const std::size_t blocks = tasks.front().blocks(); blocks > 0) {
    start(queue, run_task<Task>, {blocks}, tasks.front());
  }
}

}  // namespace tensorhold::cuda
