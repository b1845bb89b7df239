add_library(tensorhold_client cpp/client.cc cpp/expression.cc)
add_library(tensorhold::client ALIAS tensorhold_client)
target_include_directories(tensorhold_client PUBLIC cpp/include)
target_compile_features(tensorhold_client PUBLIC cxx_std_20)
target_link_libraries(tensorhold_client PUBLIC tensorhold_core PRIVATE tensorhold_wire)

add_library(tensorhold_cli
  cli/file_commands.cc
  cli/listing_commands.cc
  cli/npy.cc
  cli/op_arguments.cc
  cli/output_file.cc
  cli/run_command.cc)
target_link_libraries(tensorhold_cli PUBLIC tensorhold_client PRIVATE CLI11::CLI11)

add_executable(tensorhold cli/main.cc)
target_link_libraries(tensorhold PRIVATE tensorhold_cli CLI11::CLI11)

# CLI11 is slow to optimise, and runs once.
set_source_files_properties(cli/main.cc cli/run_command.cc PROPERTIES COMPILE_OPTIONS -O1)
