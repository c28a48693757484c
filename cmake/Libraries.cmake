# Builds both libraries into `library_dir`, and defines their targets.

get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
include(cmake/Cargo.cmake)
include(cmake/Names.cmake)

_tensorcore_add_targets("${PROJECT_SOURCE_DIR}/include" ${soname} GLOBAL)
set(library_dir "${PROJECT_BINARY_DIR}/lib")
if(is_multi_config)
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES)
    _tensorcore_locate_targets("${library_dir}/${config}" ${shared_file} ${config})
  endforeach()
  string(APPEND library_dir "/$<CONFIG>")
else()
  _tensorcore_locate_targets("${library_dir}" ${shared_file})
endif()

# Inside another project, nothing is built until a target links it or it is to be installed.
set(all "")
if(PROJECT_IS_TOP_LEVEL OR TENSORCORE_INSTALL)
  set(all ALL)
endif()

set(rust_archive "${library_dir}/rust.a")
set(copy COMMAND "${CMAKE_COMMAND}" -E copy_if_different)
set(copied "${library_dir}/${shared_file}" "${rust_archive}")
set(copies ${copy} "${cargo_output}/${cargo_shared}" "${library_dir}/${shared_file}"
  ${copy} "${cargo_output}/${cargo_static}" "${rust_archive}")
if(import_file)
  list(APPEND copied "${library_dir}/${import_file}")
  list(APPEND copies ${copy} "${cargo_output}/${cargo_import}" "${library_dir}/${import_file}")
endif()
set(linked ${shared_file})
foreach(name IN LISTS link_names)
  list(APPEND copies COMMAND "${CMAKE_COMMAND}" -E create_symlink ${linked} "${library_dir}/${name}")
  set(linked ${name})
endforeach()

# Only cargo knows whether the sources changed, so it always runs; unchanged copies relink nothing.
add_custom_target(tensorcore_build_shared ${all}
  COMMAND ${cargo_command}
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${library_dir}"
  ${copies}
  BYPRODUCTS ${copied}
  COMMENT "Building tensorcore with cargo"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM COMMAND_EXPAND_LISTS)
add_dependencies(tensorcore::tensorcore tensorcore_build_shared)

set(archive "${library_dir}/${static_file}")
if(WIN32 OR APPLE)
  set(make_archive COMMAND "${CMAKE_COMMAND}" -E copy "${rust_archive}" "${archive}")
else()
  # Rust's archive exports Rust's runtime. Beside another Rust library that is a clash of symbols, or
  # else a shared allocator and panic hook. So it becomes one object in which only `tc_` names are
  # global, and without section groups, which the linker would merge with the other library's.
  set(header "${PROJECT_SOURCE_DIR}/include/tensorcore.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(STRINGS "${header}" declarations REGEX "^[a-z].*tc_[a-z0-9_]+\\(")
  string(REGEX MATCHALL "tc_[a-z0-9_]+\\(" roots "${declarations}")
  list(TRANSFORM roots REPLACE "(.+)\\(" "--undefined=\\1")
  if(rust_target MATCHES "^i686-.*linux")
    # With -m32 the linker is the 64-bit system's.
    list(PREPEND roots -m elf_i386)
  endif()
  set(object "${library_dir}/tensorcore.o")
  set(make_archive
    COMMAND "${CMAKE_LINKER}" -r ${roots} "${rust_archive}" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=tc_* -R .group -R .llvmbc -R .llvmcmd "${object}"
    COMMAND "${CMAKE_AR}" rcs "${archive}" "${object}")
endif()
add_custom_command(OUTPUT "${archive}" ${make_archive}
  DEPENDS "${rust_archive}"
  COMMENT "Making tensorcore's static library"
  VERBATIM)
add_custom_target(tensorcore_build_static ${all} DEPENDS "${archive}")
add_dependencies(tensorcore_build_static tensorcore_build_shared)
add_dependencies(tensorcore::static tensorcore_build_static)
