add_library(tensorhold_server
  call.cc
  download_call.cc
  flags.cc
  list_call.cc
  metrics.cc
  server.cc
  service.cc
  session_call.cc
  upload_call.cc
  wait_call.cc)
target_link_libraries(tensorhold_server
  PUBLIC tensorhold_runtime tensorhold_cpu tensorhold_cuda spdlog::spdlog
  PRIVATE tensorhold_wire gRPC::grpc++_reflection prometheus-cpp::pull CLI11::CLI11)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(flags.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(tensorhold-server main.cc)
target_link_libraries(tensorhold-server PRIVATE tensorhold_server)
