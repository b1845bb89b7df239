add_compile_options(${TENSORHOLD_HOT_FLAGS})

# Without libFuzzer's driver a target is only compiled, so that it is linted and does not rot.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;LIBRARIES")
  set(target tensorhold-fuzz-${name})
  if(TENSORHOLD_FUZZ)
    add_executable(${target} ${name}_fuzzer.cc ${fuzzer_SOURCES})
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${name}_fuzzer.cc ${fuzzer_SOURCES})
  endif()
  target_link_libraries(${target} PRIVATE ${fuzzer_LIBRARIES})
  add_dependencies(tensorhold-fuzzers ${target})
endfunction()

add_custom_target(tensorhold-fuzzers)
add_fuzzer(compression LIBRARIES tensorhold_test_support)
add_fuzzer(file LIBRARIES tensorhold_cli)
add_fuzzer(parcel LIBRARIES tensorhold_wire)
add_fuzzer(request SOURCES message_maker.cc
  LIBRARIES tensorhold_test_support tensorhold_server tensorhold_wire)
add_fuzzer(snapshot LIBRARIES tensorhold_test_support tensorhold_snapshot)
