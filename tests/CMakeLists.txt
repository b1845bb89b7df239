# Tests compile in half the time, and spend theirs in the engine.
add_compile_options(${TENSORHOLD_COLD_FLAGS})

add_library(tensorhold_test_support
  support/history.cc
  support/random_client.cc
  support/rig.cc
  support/simulated_memory.cc
  support/simulator.cc
  support/test_engine.cc
  support/values.cc)
target_link_libraries(tensorhold_test_support
  PUBLIC tensorhold_runtime tensorhold_cpu tensorhold_cuda GTest::gtest)

add_executable(tensorhold-tests
  client/client_test.cc
  client/docs_test.cc
  client/doctor_test.cc
  client/pipeline_test.cc
  client/pulse_test.cc
  client/stripe_reader_test.cc
  client/transfers_test.cc
  engine/core/allowance_test.cc
  engine/core/copier_test.cc
  engine/core/text_test.cc
  engine/core/types_test.cc
  engine/device/host_test.cc
  engine/device/memory_pool_test.cc
  engine/device/team_test.cc
  engine/float16_test.cc
  engine/graph_test.cc
  engine/large_test.cc
  engine/ops_test.cc
  engine/runtime/batching_test.cc
  engine/runtime/concurrency_test.cc
  engine/runtime/coordination_test.cc
  engine/runtime/fusion_test.cc
  engine/runtime/links_test.cc
  engine/runtime/limits_test.cc
  engine/runtime/model_test.cc
  engine/runtime/name_locks_test.cc
  engine/runtime/requests_test.cc
  engine/runtime/shortcuts_test.cc
  engine/runtime/spilling_test.cc
  engine/runtime/stripes_test.cc
  engine/snapshot/archive_test.cc
  engine/sums_test.cc
  proto/enums_test.cc
  server/cluster_test.cc
  server/device_failure_test.cc
  server/express_test.cc
  server/pollers_test.cc
  server/socket_watcher_test.cc
  server/stop_test.cc)
target_link_libraries(tensorhold-tests PRIVATE
  tensorhold_test_support tensorhold_server tensorhold_cli tensorhold_wire GTest::gtest_main)
add_library(tensorhold_grpc_for_tsan OBJECT EXCLUDE_FROM_ALL support/grpc_for_tsan.cc)
target_link_libraries(tensorhold_grpc_for_tsan PRIVATE gRPC::grpc++ ${CMAKE_DL_LIBS})
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize=thread)
  foreach(program tensorhold tensorhold-server tensorhold-tests)
    target_link_libraries(${program} PRIVATE tensorhold_grpc_for_tsan)
  endforeach()
endif()

add_test(NAME tensorhold-tests COMMAND tensorhold-tests --gtest_brief=1)

# So that it is linted. scripts/check-packages builds it against an installed library.
add_executable(tensorhold-example EXCLUDE_FROM_ALL ../examples/cpp/average.cc)
target_link_libraries(tensorhold-example PRIVATE tensorhold::client)

add_subdirectory(fuzz)
