add_executable(tensorhold-tests
  support/rig.cc
  support/simulated_memory.cc
  support/simulator.cc
  support/test_engine.cc
  support/values.cc
  client/client_test.cc
  client/pipeline_test.cc
  client/transfers_test.cc
  engine/core/text_test.cc
  engine/core/types_test.cc
  engine/device/memory_pool_test.cc
  engine/large_test.cc
  engine/ops_test.cc
  engine/runtime/batching_test.cc
  engine/runtime/concurrency_test.cc
  engine/runtime/coordination_test.cc
  engine/runtime/fusion_test.cc
  engine/runtime/links_test.cc
  engine/runtime/requests_test.cc
  engine/runtime/stripes_test.cc
  engine/sums_test.cc
  proto/enums_test.cc)
target_link_libraries(tensorhold-tests
  PRIVATE tensorhold_server tensorhold_client tensorhold_wire GTest::gtest_main)
# Tests compile in half the time, and spend theirs in the engine.
target_compile_options(tensorhold-tests PRIVATE -O1)

# Without libFuzzer's driver, the target is only compiled, so that it is linted and does not rot.
add_library(tensorhold_fuzz_targets OBJECT fuzz/parcel_fuzzer.cc)
target_link_libraries(tensorhold_fuzz_targets PRIVATE tensorhold_wire)

if(TENSORHOLD_FUZZ)
  add_executable(tensorhold-fuzz-parcel $<TARGET_OBJECTS:tensorhold_fuzz_targets>)
  target_link_libraries(tensorhold-fuzz-parcel PRIVATE tensorhold_wire)
  target_link_options(tensorhold-fuzz-parcel PRIVATE -fsanitize=fuzzer)
endif()

add_test(NAME tensorhold-tests COMMAND tensorhold-tests --gtest_brief=1)
