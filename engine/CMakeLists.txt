# Dependencies point one way: cluster and snapshot -> runtime; runtime and the backends -> device -> ops -> core.

add_compile_options(${TENSORHOLD_HOT_FLAGS})

add_library(tensorhold_core
  core/allowance.cc
  core/array.cc
  core/array_type.cc
  core/byte_size.cc
  core/copier.cc
  core/descriptor.cc
  core/dtype.cc
  core/error.cc
  core/name.cc
  core/random_id.cc
  core/safetensors_header.cc
  core/server_info.cc
  core/worker_pool.cc)
target_include_directories(tensorhold_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:${TENSORHOLD_DETAIL_INCLUDEDIR}>)
target_link_libraries(tensorhold_core
  PUBLIC fmt::fmt Threads::Threads PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(core/server_info.cc
  PROPERTIES COMPILE_DEFINITIONS TENSORHOLD_VERSION="${PROJECT_VERSION}")

add_library(tensorhold_ops
  ops/attributes.cc
  ops/compression.cc
  ops/elementwise/compiler.cc
  ops/elementwise/creation.cc
  ops/elementwise/formulas.cc
  ops/elementwise/graph.cc
  ops/elementwise/typing.cc
  ops/layout.cc
  ops/loop.cc
  ops/op_checks.cc
  ops/op_table.cc
  ops/sub_arrays.cc
  ops/sum_formula.cc)
target_link_libraries(tensorhold_ops PUBLIC tensorhold_core absl::inlined_vector)
# The table is slow to optimise, and is built once.
set_source_files_properties(ops/op_table.cc PROPERTIES COMPILE_OPTIONS -O1)

add_library(tensorhold_device device/footprint.cc device/memory_pool.cc)
target_link_libraries(tensorhold_device PUBLIC tensorhold_ops ${CMAKE_DL_LIBS})

add_library(tensorhold_cpu
  cpu/compression.cc
  cpu/copy.cc
  cpu/elementwise.cc
  cpu/float16.cc
  cpu/host.cc
  cpu/host_memory.cc
  cpu/matmul.cc
  cpu/reduce.cc
  cpu/rows.cc
  cpu/simd.cc
  cpu/sort.cc
  cpu/team.cc
  cpu/tile.cc
  cpu/tile_functions.cc
  cpu/trimmed_mean.cc
  cpu/weighted_sum.cc)
target_link_libraries(tensorhold_cpu
  PUBLIC tensorhold_device PRIVATE OpenMP::OpenMP_CXX PkgConfig::Highway)
target_include_directories(tensorhold_cpu SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
# Without the first two flags, loops with comparisons or roots do not vectorise; neither changes a
# result. The third saves compiling a narrower copy of every loop for its last few elements.
target_compile_options(tensorhold_cpu PRIVATE -fno-trapping-math -fno-math-errno
  $<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)
if(Gloo_FOUND)
  target_sources(tensorhold_cpu PRIVATE cpu/gloo.cc cpu/gloo_transport.cc)
  target_link_libraries(tensorhold_cpu PRIVATE gloo)
else()
  target_sources(tensorhold_cpu PRIVATE cpu/no_gloo.cc)
endif()
# Kernels spend their time in the optimiser, and so gain nothing from sharing headers.
set_target_properties(tensorhold_cpu PROPERTIES UNITY_BUILD OFF)

if(TENSORHOLD_HAS_CUDA)
  find_path(CUBLAS_INCLUDE_DIR cublas_api.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
    NO_DEFAULT_PATH)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  add_library(tensorhold_cuda
    cuda/$<IF:$<BOOL:${CUBLAS_INCLUDE_DIR}>,blas,no_blas>.cc
    cuda/$<IF:$<BOOL:${NCCL_INCLUDE_DIR}>,nccl,no_nccl>.cc
    cuda/block_sort.cu
    cuda/compression.cu
    cuda/copy.cc
    cuda/elementwise.cu
    cuda/elementwise_lean.cu
    cuda/elementwise_single.cu
    cuda/gpu_memory.cc
    cuda/gpu_stream.cc
    cuda/gpus.cc
    cuda/handles.cc
    cuda/matmul.cu
    cuda/radix_sort.cu
    cuda/reduce.cu
    cuda/rows.cu
    cuda/sort.cu
    cuda/trimmed_mean.cu
    cuda/weighted_sum.cu)
  target_include_directories(tensorhold_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  if(NCCL_INCLUDE_DIR)
    target_include_directories(tensorhold_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  endif()
else()
  add_library(tensorhold_cuda cuda/no_gpus.cc)
endif()
target_link_libraries(tensorhold_cuda PUBLIC tensorhold_device)

add_library(tensorhold_runtime
  runtime/activity.cc
  runtime/array_tape.cc
  runtime/batching.cc
  runtime/capture_gate.cc
  runtime/combiner.cc
  runtime/coverage.cc
  runtime/engine.cc
  runtime/execution.cc
  runtime/fusion.cc
  runtime/group_sweep.cc
  runtime/groups.cc
  runtime/intake.cc
  runtime/job.cc
  runtime/ledger.cc
  runtime/link_check.cc
  runtime/liveness.cc
  runtime/machine.cc
  runtime/name_locks.cc
  runtime/name_set.cc
  runtime/passes.cc
  runtime/placement.cc
  runtime/plan.cc
  runtime/plan_across.cc
  runtime/plan_compression.cc
  runtime/plan_layout.cc
  runtime/plan_matmul.cc
  runtime/plan_models.cc
  runtime/plan_order.cc
  runtime/plan_reductions.cc
  runtime/plan_store_ops.cc
  runtime/reaper.cc
  runtime/receipts.cc
  runtime/route_log.cc
  runtime/schedule.cc
  runtime/shared_memory.cc
  runtime/shares.cc
  runtime/spiller.cc
  runtime/store.cc
  runtime/stream_pool.cc
  runtime/stripe.cc
  runtime/sweep.cc
  runtime/tallies.cc
  runtime/tenure.cc
  runtime/tenure_rule.cc
  runtime/transaction.cc
  runtime/transfer.cc
  runtime/views.cc
  runtime/waiters.cc
  runtime/watchdog.cc
  runtime/workspace.cc)
target_link_libraries(tensorhold_runtime PUBLIC tensorhold_device absl::btree absl::flat_hash_map)

add_library(tensorhold_snapshot
  snapshot/archive.cc
  snapshot/checksum.cc
  snapshot/folder.cc
  snapshot/manifest.cc
  snapshot/shards.cc)
target_link_libraries(tensorhold_snapshot
  PUBLIC tensorhold_runtime PRIVATE nlohmann_json::nlohmann_json PkgConfig::XXHash)

add_library(tensorhold_cluster
  cluster/collective.cc
  cluster/council.cc
  cluster/membership.cc
  cluster/moves.cc
  cluster/roster.cc
  cluster/rounds.cc
  cluster/share.cc
  cluster/sums.cc
  cluster/turn.cc)
target_link_libraries(tensorhold_cluster
  PUBLIC tensorhold_runtime PRIVATE nlohmann_json::nlohmann_json PkgConfig::XXHash)
