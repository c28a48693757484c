# Installs the headers, the libraries, and CMake and pkg-config packages that can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE)
set(shared_dir "${CMAKE_INSTALL_LIBDIR}")
if(WIN32)
  set(shared_dir "${CMAKE_INSTALL_BINDIR}")
endif()
install(PROGRAMS "${library_dir}/${shared_file}" DESTINATION "${shared_dir}")
foreach(name IN LISTS link_names import_file static_file)
  install(FILES "${library_dir}/${name}" TYPE LIB)
endforeach()
file(GLOB documents LICENSE* CHANGELOG.md)
install(FILES ${documents} DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/tensorcore")

# `--strip` by itself reaches only what CMake compiled. Apple's strip must be told to keep the exports.
set(strip_options "")
if(APPLE)
  set(strip_options -x)
endif()
install(CODE "
  if(CMAKE_INSTALL_DO_STRIP AND EXISTS [[${CMAKE_STRIP}]])
    set(directory [[${shared_dir}]])
    cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND [[${CMAKE_STRIP}]] ${strip_options} \"\$ENV{DESTDIR}\${directory}/${shared_file}\"
      COMMAND_ERROR_IS_FATAL ANY)
  endif()")

# Not at the top of the build tree, where find_package would take them for a package.
set(generated "${PROJECT_BINARY_DIR}/package")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorcore")
if(WIN32)
  file(RELATIVE_PATH shared_file "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_BINDIR}/${shared_file}")
endif()
configure_package_config_file(cmake/tensorcoreConfig.cmake.in "${generated}/tensorcoreConfig.cmake"
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file("${generated}/tensorcoreConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES "${generated}/tensorcoreConfig.cmake" "${generated}/tensorcoreConfigVersion.cmake"
  cmake/tensorcoreTargets.cmake DESTINATION "${package_dir}")

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH prefix_from_pc "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" prefix_from_pc "${prefix_from_pc}")
list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/tensorcore.pc.in "${generated}/tensorcore.pc" @ONLY)
install(FILES "${generated}/tensorcore.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

include(adapters/ggml/Install.cmake)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_SYSTEM_NAME)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
