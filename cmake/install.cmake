# What `cmake --install` writes: the libraries, their headers, the command, and the files through
# which find_package and pkg-config find them. The tree can be moved as a whole.

include(CMakePackageConfigHelpers)

set(components runtime)
if(GRAPHWELD_COMPILER)
  list(APPEND components compiler)
  install(TARGETS graphweld graphweld_toolchain)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(graphweld PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
  set_target_properties(graphweld_compiler PROPERTIES INSTALL_RPATH $ORIGIN)
endif()
install(DIRECTORY include/ TYPE INCLUDE)

set(pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH to_headers ${pkgconfig} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(component IN LISTS components)
  install(TARGETS graphweld_${component} EXPORT graphweld INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(cmake/graphweld-${component}.pc.in graphweld-${component}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/graphweld-${component}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/graphweld)
install(EXPORT graphweld NAMESPACE graphweld:: FILE graphweld-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(graphweld-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/graphweld-config.cmake ${PROJECT_BINARY_DIR}/graphweld-config-version.cmake
        DESTINATION ${package_folder})
