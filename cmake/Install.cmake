# Installs the headers, the libraries, and CMake and pkg-config packages that can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE)
install(PROGRAMS "${library_dir}/${shared_file}" TYPE LIB)
install(FILES "${library_dir}/${soname}" "${library_dir}/libtensorcore.so" "${library_dir}/libtensorcore.a" TYPE LIB)
file(GLOB licences LICENSE*)
install(FILES ${licences} DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/tensorcore")

# `--strip` by itself reaches only what CMake compiled.
install(CODE "
  if(CMAKE_INSTALL_DO_STRIP)
    set(directory [[${CMAKE_INSTALL_LIBDIR}]])
    cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND [[${CMAKE_STRIP}]] \"\$ENV{DESTDIR}\${directory}/${shared_file}\" COMMAND_ERROR_IS_FATAL ANY)
  endif()")

# Not at the top of the build tree, where find_package would take them for a package.
set(generated "${PROJECT_BINARY_DIR}/package")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorcore")
configure_package_config_file(cmake/tensorcoreConfig.cmake.in "${generated}/tensorcoreConfig.cmake"
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file("${generated}/tensorcoreConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES "${generated}/tensorcoreConfig.cmake" "${generated}/tensorcoreConfigVersion.cmake"
  cmake/tensorcoreTargets.cmake DESTINATION "${package_dir}")

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/tensorcore.pc.in "${generated}/tensorcore.pc" @ONLY)
install(FILES "${generated}/tensorcore.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
