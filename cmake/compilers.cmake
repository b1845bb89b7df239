# Languages and flags. Sets TENSORHOLD_HAS_CUDA, TENSORHOLD_HOT_FLAGS and TENSORHOLD_COLD_FLAGS.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TENSORHOLD_WARNINGS_AS_ERRORS})

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With base_dir, checkouts in different folders share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

set(TENSORHOLD_HAS_CUDA OFF)
if(TENSORHOLD_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # Machine code for the H100, and PTX that the driver compiles for any other GPU from Turing on.
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
    set(CMAKE_CUDA_STANDARD 20)
    # Linked statically, the runtime lets one program start with or without a driver.
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    enable_language(CUDA)
    if(CMAKE_VERSION VERSION_LESS 3.25.2)
      # Debian 12's CMake predates nvcc's C++20.
      set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
      set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    endif()
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
      add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--jump-table-density=90>)
    endif()
    set(TENSORHOLD_HAS_CUDA ON)
  endif()
endif()
message(STATUS "CUDA backend: ${TENSORHOLD_HAS_CUDA}")

if(CMAKE_UNITY_BUILD)
  # GCC takes a source file that is included in a unity build for a header.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()

# Clang reports what libstdc++ 12 does inside std::stable_sort.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

# Programs spend their time in hot code, and next to none in cold code. Under a sanitizer,
# optimising doubles the time to compile, so those presets optimise only hot code.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize=)
  set(TENSORHOLD_HOT_FLAGS -O1)
  set(TENSORHOLD_COLD_FLAGS "")
  # Sanitizers keep Clang from vectorising, which it would report for every `omp simd`.
  add_compile_options(-Wno-pass-failed)
else()
  set(TENSORHOLD_HOT_FLAGS "")
  set(TENSORHOLD_COLD_FLAGS -O1)
endif()

# With this macro, protobuf's maps have other members than they have in its library.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize=thread)
  add_compile_options(-U__SANITIZE_THREAD__)
endif()

# Compilers fuse a multiply and an add in different places, and results must have the same bits on
# every device.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-Wall;-Wextra;-Wshadow;-Wconversion;-Wno-sign-conversion>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-Xcompiler=-ffp-contract=off>")
