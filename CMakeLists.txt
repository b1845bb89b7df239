cmake_minimum_required(VERSION 3.25)

# The version stands in the Python package, which must build by itself.
set(version_file client/python/src/tensorhold/_version.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_file})
file(STRINGS ${version_file} version REGEX ^__version__)
string(REGEX MATCH [0-9.]+ version "${version}")

project(tensorhold VERSION ${version} LANGUAGES C CXX
  DESCRIPTION "Holds named arrays on GPUs and computes on them for gRPC clients")

option(TENSORHOLD_CUDA "Build the CUDA backend if nvcc is found" ON)
option(TENSORHOLD_JEMALLOC "Link the server with jemalloc; off for a sanitizer" ON)
option(TENSORHOLD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TENSORHOLD_FUZZ "Build the libFuzzer targets, with Clang" OFF)
option(TENSORHOLD_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
set(TENSORHOLD_DETAIL_INCLUDEDIR ${CMAKE_INSTALL_INCLUDEDIR}/tensorhold/detail)

include(cmake/compilers.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(engine)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(TENSORHOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
