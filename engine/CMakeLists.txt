# Dependencies point one way: runtime and the backends -> device -> ops -> core.

add_library(tensorhold_core
  core/array.cc
  core/array_type.cc
  core/byte_size.cc
  core/dtype.cc
  core/error.cc
  core/name.cc
  core/server_info.cc
  core/worker_pool.cc)
target_include_directories(tensorhold_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensorhold_core PUBLIC fmt::fmt Threads::Threads)
set_source_files_properties(core/server_info.cc
  PROPERTIES COMPILE_DEFINITIONS TENSORHOLD_VERSION="${PROJECT_VERSION}")

add_library(tensorhold_ops
  ops/attributes.cc
  ops/op_table.cc
  ops/sum_formula.cc)
target_link_libraries(tensorhold_ops PUBLIC tensorhold_core)

add_library(tensorhold_device device/memory_pool.cc)
target_link_libraries(tensorhold_device PUBLIC tensorhold_ops)

add_library(tensorhold_cpu
  cpu/copy.cc
  cpu/host.cc
  cpu/host_memory.cc
  cpu/result_writer.cc
  cpu/simd.cc
  cpu/team.cc
  cpu/weighted_sum.cc)
target_link_libraries(tensorhold_cpu PUBLIC tensorhold_device PRIVATE OpenMP::OpenMP_CXX)
# Neither flag changes a result; without them, loops with comparisons or roots do not vectorise.
target_compile_options(tensorhold_cpu PRIVATE -fno-trapping-math -fno-math-errno)

if(TENSORHOLD_HAS_CUDA)
  add_library(tensorhold_cuda
    cuda/copy.cc
    cuda/gpu_memory.cc
    cuda/gpu_stream.cc
    cuda/gpus.cc
    cuda/handles.cc
    cuda/weighted_sum.cu)
  target_include_directories(tensorhold_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
else()
  add_library(tensorhold_cuda cuda/no_gpus.cc)
endif()
target_link_libraries(tensorhold_cuda PUBLIC tensorhold_device)

add_library(tensorhold_runtime
  runtime/engine.cc
  runtime/execution.cc
  runtime/groups.cc
  runtime/link_check.cc
  runtime/machine.cc
  runtime/name_locks.cc
  runtime/name_set.cc
  runtime/placement.cc
  runtime/plan_store_ops.cc
  runtime/plan_sums.cc
  runtime/route_log.cc
  runtime/schedule.cc
  runtime/shares.cc
  runtime/store.cc
  runtime/stream_pool.cc
  runtime/sweep.cc
  runtime/transaction.cc
  runtime/transfer.cc
  runtime/workspace.cc)
target_link_libraries(tensorhold_runtime PUBLIC tensorhold_device)
