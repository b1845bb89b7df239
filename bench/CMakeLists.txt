add_executable(tensorhold-stopwatch stopwatch.cc)
target_link_libraries(tensorhold-stopwatch
  PRIVATE tensorhold_server tensorhold_wire OpenMP::OpenMP_CXX)
