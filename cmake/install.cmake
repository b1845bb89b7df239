# `cmake --install`, and a .deb from `cpack`. The component "programs" leaves out the library.

include(CMakePackageConfigHelpers)

install(TARGETS tensorhold-server tensorhold COMPONENT programs)
install(DIRECTORY proto/tensorhold DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT programs)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright COMPONENT programs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tensorhold)
set_target_properties(tensorhold_client PROPERTIES EXPORT_NAME client)
install(TARGETS tensorhold_client tensorhold_core tensorhold_stubs tensorhold_wire
  EXPORT tensorhold-targets COMPONENT library)
install(EXPORT tensorhold-targets NAMESPACE tensorhold:: DESTINATION ${package_folder}
  COMPONENT library)
install(DIRECTORY client/cpp/include/ TYPE INCLUDE COMPONENT library)

# What the client's headers include.
set(value_types array array_type bytes dtype element error op_info operand portable request response
  server_info stats)
list(TRANSFORM value_types REPLACE .+ engine/core/\\0.h)
install(FILES ${value_types} DESTINATION ${TENSORHOLD_DETAIL_INCLUDEDIR}/engine/core
  COMPONENT library)

write_basic_package_version_file(tensorhold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tensorhold-config.cmake ${PROJECT_BINARY_DIR}/tensorhold-config-version.cmake
  DESTINATION ${package_folder} COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DESCRIPTION "The server, the command, the gRPC contract and the C++ client library.")
set(CPACK_PACKAGE_CONTACT Tensorhold)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenblas0)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libgrpc++-dev, libprotobuf-dev, libssl-dev, protobuf-compiler-grpc")
include(CPack)
