# For find_package(tensorhold), which gives the target tensorhold::client.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(OpenSSL)
# Debian ships no CMake package for protobuf, while newer releases need theirs to be used.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf MODULE)
endif()
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/tensorhold-targets.cmake)
