set(contract ${CMAKE_CURRENT_SOURCE_DIR}/tensorhold/v1/tensorhold.proto)
set(stem ${CMAKE_CURRENT_BINARY_DIR}/tensorhold/v1/tensorhold)

add_custom_command(
  OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}
          --cpp_out=${CMAKE_CURRENT_BINARY_DIR} --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${contract}
  DEPENDS ${contract}
  VERBATIM)
add_custom_target(tensorhold_generated DEPENDS ${stem}.pb.h)

add_library(tensorhold_stubs ${stem}.pb.cc ${stem}.grpc.pb.cc)
add_dependencies(tensorhold_stubs tensorhold_generated)
target_include_directories(tensorhold_stubs SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_compile_options(tensorhold_stubs PRIVATE -w)
target_link_libraries(tensorhold_stubs PUBLIC gRPC::grpc++ protobuf::libprotobuf)

add_library(tensorhold_wire credentials.cc decode.cc encode.cc handover.cc parcel.cc)
target_link_libraries(tensorhold_wire PUBLIC tensorhold_core tensorhold_stubs PRIVATE OpenSSL::Crypto)
