# Every library comes from the system. scripts/lib/setup.sh lists the Debian packages.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(absl REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy libhwy-contrib)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(XXHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(OpenBLAS REQUIRED openblas)
# Without it, a server joins no cluster.
find_package(Gloo CONFIG QUIET)
message(STATUS "Gloo: ${Gloo_FOUND}")
if(TENSORHOLD_JEMALLOC)
  pkg_check_modules(Jemalloc REQUIRED IMPORTED_TARGET jemalloc)
endif()

# Debian ships no CMake package for protobuf, while newer releases need theirs to be used.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)

if(TENSORHOLD_TESTS)
  find_package(GTest REQUIRED)
endif()
