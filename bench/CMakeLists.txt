add_executable(tensorhold-stopwatch stopwatch.cc)
target_link_libraries(tensorhold-stopwatch
  PRIVATE tensorhold_allocator tensorhold_server tensorhold_wire OpenMP::OpenMP_CXX)

add_executable(tensorhold-wire-timer raw_grpc.cc wire_timer.cc)
target_link_libraries(tensorhold-wire-timer
  PRIVATE tensorhold_client tensorhold_wire absl::synchronization OpenMP::OpenMP_CXX)

if(TENSORHOLD_HAS_CUDA)
  add_executable(tensorhold-cub-sort cub_sort.cu)
  target_link_libraries(tensorhold-cub-sort PRIVATE tensorhold_cuda)
endif()
