add_library(tensorhold_client
  cpp/carrier.cc
  cpp/client.cc
  cpp/cluster.cc
  cpp/connection.cc
  cpp/dialer.cc
  cpp/express_line.cc
  cpp/express_pool.cc
  cpp/expression.cc
  cpp/pipeline.cc
  cpp/pipeline_stream.cc
  cpp/pulse.cc
  cpp/raw_call.cc
  cpp/regions.cc
  cpp/stripe_reader.cc
  cpp/striping.cc
  cpp/transfers.cc)
add_library(tensorhold::client ALIAS tensorhold_client)
target_include_directories(tensorhold_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tensorhold_client PUBLIC cxx_std_20)
target_link_libraries(tensorhold_client PUBLIC tensorhold_core PRIVATE tensorhold_wire)

add_library(tensorhold_cli
  cli/average_command.cc
  cli/cluster_command.cc
  cli/doctor.cc
  cli/file_commands.cc
  cli/files/array_file.cc
  cli/files/drafts.cc
  cli/files/input_file.cc
  cli/files/npy.cc
  cli/files/npy_header.cc
  cli/files/npz.cc
  cli/files/output_file.cc
  cli/files/safetensors.cc
  cli/listing_commands.cc
  cli/op_arguments.cc
  cli/print_values.cc
  cli/progress.cc
  cli/run_command.cc
  cli/table.cc
  cli/top_command.cc)
target_link_libraries(tensorhold_cli
  PUBLIC tensorhold_client PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::Zip)

add_executable(tensorhold cli/main.cc)
target_link_libraries(tensorhold PRIVATE tensorhold_cli CLI11::CLI11)

# CLI11 is slow to optimise, and runs once.
set_source_files_properties(cli/cluster_command.cc cli/main.cc cli/run_command.cc
  PROPERTIES COMPILE_OPTIONS "${TENSORHOLD_COLD_FLAGS}")
