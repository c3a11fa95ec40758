# What `cmake --install` gives. The component `programs` is all that a host needs to run; the
# component `development` is for find_package(pqkx).
include(CMakePackageConfigHelpers)

install(TARGETS pqkx pqkxd COMPONENT programs)
if(NOT PQKX_SMALL)
  install(TARGETS pqkx-gateway pqkx-lab COMPONENT programs)
endif()
install(DIRECTORY proto/pqkx DESTINATION ${CMAKE_INSTALL_DATADIR}/pqkx/proto COMPONENT programs)
install(FILES docs/pqkxd.8 docs/pqkx-gateway.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8 COMPONENT programs)

# The program prints these itself, so a cross build has them only if it has an emulator.
function(pqkx_install_printed command file destination)
  set(printed ${PROJECT_BINARY_DIR}/printed/${file})
  # Made now, so that an install under sudo leaves no file of root's in the build folder.
  file(WRITE ${printed} "")
  install(CODE "execute_process(
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} [[$<TARGET_FILE:pqkx>]] ${command}
    OUTPUT_FILE [[${printed}]] COMMAND_ERROR_IS_FATAL ANY)" COMPONENT programs)
  install(FILES ${printed} DESTINATION ${destination} COMPONENT programs)
endfunction()
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  pqkx_install_printed(manual pqkx.1 ${CMAKE_INSTALL_MANDIR}/man1)
  pqkx_install_printed(completion pqkx ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pqkx)
install(TARGETS pqkx_core pqkx_client pqkx_common pqkx_exchange pqkx_net pqkx_rpc pqkx_proto
        EXPORT pqkxTargets COMPONENT development)
install(EXPORT pqkxTargets NAMESPACE pqkx:: DESTINATION ${package_dir} COMPONENT development)
install(DIRECTORY core/include/pqkx common/include/pqkx client/lib/include/pqkx TYPE INCLUDE
        COMPONENT development PATTERN config EXCLUDE)
install(FILES common/include/pqkx/config/paths.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/pqkx/config COMPONENT development)
write_basic_package_version_file(pqkxConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/pqkxConfig.cmake cmake/Grpc.cmake ${PROJECT_BINARY_DIR}/pqkxConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT development)
