# Builds both libraries into `library_dir`, and defines their targets.

include(cmake/Cargo.cmake)
include(cmake/tensorcoreTargets.cmake)

_tensorcore_add_targets("${PROJECT_SOURCE_DIR}/include" ${soname} GLOBAL)
get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
set(library_dir "${PROJECT_BINARY_DIR}/lib")
if(is_multi_config)
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "IMPORTED_LOCATION_${config}" property)
    _tensorcore_locate_targets(${property} "${library_dir}/${config}" ${shared_file})
  endforeach()
  string(APPEND library_dir "/$<CONFIG>")
else()
  _tensorcore_locate_targets(IMPORTED_LOCATION "${library_dir}" ${shared_file})
endif()

# Inside another project, nothing is built until a target links it or it is to be installed.
set(all "")
if(PROJECT_IS_TOP_LEVEL OR TENSORCORE_INSTALL)
  set(all ALL)
endif()

# Only cargo knows whether the sources changed, so it always runs; unchanged copies relink nothing.
set(rust_archive "${library_dir}/rust.a")
add_custom_target(tensorcore_build_shared ${all}
  COMMAND ${cargo_command}
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${library_dir}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libtensorcore.a" "${rust_archive}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libtensorcore.so" "${library_dir}/${shared_file}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${shared_file} "${library_dir}/${soname}"
  COMMAND "${CMAKE_COMMAND}" -E create_symlink ${soname} "${library_dir}/libtensorcore.so"
  BYPRODUCTS "${library_dir}/${shared_file}" "${rust_archive}"
  COMMENT "Building tensorcore with cargo"
  USES_TERMINAL VERBATIM)
add_dependencies(tensorcore::tensorcore tensorcore_build_shared)

# Rust's archive exports Rust's runtime. Beside another Rust library that is a clash of symbols, or
# else a shared allocator and panic hook. So it becomes one object in which only `tc_` names are
# global, and without section groups, which the linker would merge with the other library's.
set(header "${PROJECT_SOURCE_DIR}/include/tensorcore.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(STRINGS "${header}" declarations REGEX "^[a-z].*tc_[a-z0-9_]+\\(")
string(REGEX MATCHALL "tc_[a-z0-9_]+\\(" roots "${declarations}")
list(TRANSFORM roots REPLACE "(.+)\\(" "--undefined=\\1")
set(object "${library_dir}/tensorcore.o")
add_custom_command(OUTPUT "${library_dir}/libtensorcore.a"
  COMMAND "${CMAKE_LINKER}" -r ${roots} "${rust_archive}" -o "${object}"
  COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=tc_* -R .group -R .llvmbc -R .llvmcmd "${object}"
  COMMAND "${CMAKE_AR}" rcs "${library_dir}/libtensorcore.a" "${object}"
  DEPENDS "${rust_archive}"
  COMMENT "Making tensorcore's static library"
  VERBATIM)
add_custom_target(tensorcore_build_static ${all} DEPENDS "${library_dir}/libtensorcore.a")
add_dependencies(tensorcore_build_static tensorcore_build_shared)
add_dependencies(tensorcore::static tensorcore_build_static)
