tensorhold_add_stubs(tensorhold_health_stubs health)

add_library(tensorhold_server
  access.cc
  addresses.cc
  admission.cc
  call.cc
  cluster_calls.cc
  exchange.cc
  express_call.cc
  express_calls.cc
  express_connection.cc
  express_server.cc
  flags.cc
  get_call.cc
  grpc_server.cc
  health.cc
  holding_calls.cc
  list_call.cc
  listener.cc
  logging.cc
  metrics.cc
  permit.cc
  pipeline_call.cc
  pollers.cc
  put_calls.cc
  server.cc
  service.cc
  shared_memories.cc
  side_job.cc
  snapshots.cc
  socket_watcher.cc
  state_metrics.cc
  stripe_calls.cc
  stripes.cc
  tokens.cc
  unary_calls.cc
  wait_call.cc
  weight.cc)
target_link_libraries(tensorhold_server
  PUBLIC tensorhold_cluster tensorhold_snapshot tensorhold_cpu tensorhold_cuda spdlog::spdlog
  PRIVATE tensorhold_wire tensorhold_health_stubs gRPC::grpc++_reflection prometheus-cpp::pull
    CLI11::CLI11 OpenSSL::Crypto nlohmann_json::nlohmann_json)
if(gRPC_VERSION VERSION_GREATER_EQUAL 1.65)
  target_compile_definitions(tensorhold_server PRIVATE TENSORHOLD_GRPC_LOGS_THROUGH_ABSEIL)
  target_link_libraries(tensorhold_server
    PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS "${TENSORHOLD_COLD_FLAGS}")

# A request of many small ops spends a third of its time in glibc's malloc.
add_library(tensorhold_allocator INTERFACE)
if(TENSORHOLD_JEMALLOC)
  target_sources(tensorhold_allocator INTERFACE jemalloc_settings.cc)
  target_link_libraries(tensorhold_allocator INTERFACE PkgConfig::Jemalloc)
endif()

add_executable(tensorhold-server main.cc)
target_link_libraries(tensorhold-server PRIVATE tensorhold_allocator tensorhold_server absl::synchronization)
