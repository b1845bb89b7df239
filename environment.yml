# For building without root or apt:
#   micromamba create -f environment.yml && micromamba activate tensorhold
#   cmake --preset release && cmake --build build
name: tensorhold
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - pkg-config
  - cli11
  - fmt
  - gtest
  - jemalloc
  - libabseil
  - libgrpc
  - libhwy
  - libprotobuf
  - libzip
  - nlohmann_json
  - openblas
  - openssl
  - prometheus-cpp
  - spdlog>=1.14 # Older builds bring a second copy of fmt.
  - xxhash
  - zlib
