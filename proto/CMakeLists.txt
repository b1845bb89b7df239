add_compile_options(${TENSORHOLD_HOT_FLAGS})

add_custom_target(tensorhold_generated)

# Makes a library of what protoc generates from PATH.proto, which is under the current folder.
function(tensorhold_add_stubs target path)
  set(contract ${CMAKE_CURRENT_SOURCE_DIR}/${path}.proto)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${path})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}
            --cpp_out=${CMAKE_CURRENT_BINARY_DIR} --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${contract}
    DEPENDS ${contract}
    VERBATIM)
  add_custom_target(${target}_generated DEPENDS ${stem}.pb.h)
  add_dependencies(tensorhold_generated ${target}_generated)

  add_library(${target} ${stem}.pb.cc ${stem}.grpc.pb.cc)
  add_dependencies(${target} ${target}_generated)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PUBLIC gRPC::grpc++ protobuf::libprotobuf)
endfunction()

tensorhold_add_stubs(tensorhold_stubs tensorhold/v1/tensorhold)

add_library(tensorhold_wire
  credentials.cc decode.cc encode.cc endpoints.cc handover.cc parcel.cc stream_socket.cc)
target_link_libraries(tensorhold_wire PUBLIC tensorhold_core tensorhold_stubs PRIVATE OpenSSL::Crypto)
