add_executable(tensorhold-tests
  support/rig.cc
  support/simulated_memory.cc
  support/simulator.cc
  support/test_engine.cc
  support/values.cc
  client/client_test.cc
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
  engine/sums_test.cc
  proto/enums_test.cc)
target_link_libraries(tensorhold-tests
  PRIVATE tensorhold_server tensorhold_client tensorhold_wire GTest::gtest_main)
# Tests compile in half the time, and spend theirs in the engine.
target_compile_options(tensorhold-tests PRIVATE -O1)

add_test(NAME tensorhold-tests COMMAND tensorhold-tests --gtest_brief=1)
