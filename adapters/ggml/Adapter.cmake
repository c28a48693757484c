# Compiles src/attention.cpp into each variant of ggml's CPU backend, and renames the calls that must reach it.
# ggml has no stable binary interface, so this is done in the user's build, against the user's source.

cmake_policy(VERSION 3.21...3.31)

# ggml's targets do not exist until the top directory has been read.
function(_tensorcore_serve_ggml_later include_dir library system_libraries)
  cmake_path(NORMAL_PATH include_dir)
  cmake_path(NORMAL_PATH library)
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _tensorcore_serve_ggml [==[${include_dir}]==] [==[${library}]==] [==[${system_libraries}]==])")
endfunction()

function(_tensorcore_refuse_ggml reason)
  message(FATAL_ERROR "tensorcore cannot serve this ggml: ${reason}\n"
    "To build without tensorcore, configure again with -UCMAKE_PROJECT_INCLUDE.")
endfunction()

# Sets `out` to 1 if a file of ggml's has a match, and otherwise to 0.
function(_tensorcore_ggml_has out file pattern)
  set(${out} 0 PARENT_SCOPE)
  if(EXISTS "${file}")
    file(READ "${file}" text)
    if(text MATCHES "${pattern}")
      set(${out} 1 PARENT_SCOPE)
    endif()
  endif()
endfunction()

# Sets `definitions_out` to what the adapter must know of the ggml whose src folder is `source`, or refuses it.
function(_tensorcore_inspect_ggml definitions_out source include_dir)
  set(header "${source}/../include/ggml.h")
  get_directory_property(major DIRECTORY "${source}" DEFINITION GGML_VERSION_MAJOR)
  if(major GREATER 1)
    _tensorcore_refuse_ggml("its major version is ${major}, and this tensorcore knows 0 and 1. Update tensorcore.")
  endif()
  # Until shortly before it had sinks, the dims of the mask meant other things.
  _tensorcore_ggml_has(has_sinks "${header}" "ggml_flash_attn_ext_add_sinks")
  if(NOT has_sinks)
    _tensorcore_refuse_ggml("it is from before August 2025, as its flash attention has no sinks. Update it.")
  endif()
  _tensorcore_ggml_has(has_call "${source}/ggml-cpu/ggml-cpu.c"
    "ggml_compute_forward_flash_attn_ext\\(params, [a-z_]+\\)")
  if(NOT has_call)
    _tensorcore_refuse_ggml("ggml-cpu.c does not call ggml_compute_forward_flash_attn_ext(params, tensor).")
  endif()

  _tensorcore_ggml_has(has_rows "${header}" "ggml_flash_attn_ext_rows\\(")
  _tensorcore_ggml_has(has_key_bound "${header}" "ggml_flash_attn_ext_set_n_kv_max\\(")
  _tensorcore_ggml_has(has_reference "${source}/ggml-cpu/ggml-cpu-impl.h" "bool +use_ref;")
  set(definitions -DTENSORCORE_GGML_HAS_ROWS=${has_rows} -DTENSORCORE_GGML_HAS_KEY_BOUND=${has_key_bound}
    -DTENSORCORE_GGML_HAS_REFERENCE=${has_reference})

  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(_tensorcore_ggml_compiles "${CMAKE_BINARY_DIR}/tensorcore"
    SOURCES "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/src/attention.cpp"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${include_dir};${source};${source}/ggml-cpu;${source}/../include"
    COMPILE_DEFINITIONS ${definitions} CXX_STANDARD 17 OUTPUT_VARIABLE log)
  if(NOT _tensorcore_ggml_compiles)
    set(log_file "${CMAKE_BINARY_DIR}/tensorcore/compile.log")
    file(WRITE "${log_file}" "${log}")
    _tensorcore_refuse_ggml("the adapter does not compile against it. The compiler's errors are in ${log_file}.")
  endif()
  list(TRANSFORM definitions REPLACE "^-D" "")
  set(${definitions_out} ${definitions} PARENT_SCOPE)
endfunction()

# The library goes inside ggml's, so that an installed llama.cpp or a wheel needs no other file, and whoever links a
# static libggml-cpu by its name needs no other name.
function(_tensorcore_link_into target library system_libraries)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY")
    target_link_libraries(${target} PRIVATE "${library}")
    if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
      # The program may have another release of tensorcore, and ggml may unload a backend whose threads live on.
      cmake_path(GET library FILENAME name)
      target_link_options(${target} PRIVATE "LINKER:--exclude-libs,${name},-z,nodelete")
    endif()
  elseif(MSVC)
    set_property(TARGET ${target} APPEND PROPERTY STATIC_LIBRARY_OPTIONS "${library}")
  else()
    # Named by the contents, so that a newer library is archived again and no member of an older one stays.
    file(SHA1 "${library}" hash)
    set(folder "${CMAKE_BINARY_DIR}/tensorcore/${hash}")
    if(NOT EXISTS "${folder}/complete")
      file(MAKE_DIRECTORY "${folder}")
      execute_process(COMMAND "${CMAKE_AR}" x "${library}" WORKING_DIRECTORY "${folder}" COMMAND_ERROR_IS_FATAL ANY)
      file(TOUCH "${folder}/complete")
    endif()
    file(GLOB objects "${folder}/*.o")
    set_source_files_properties(${objects} TARGET_DIRECTORY ${target} PROPERTIES EXTERNAL_OBJECT ON)
    target_sources(${target} PRIVATE ${objects})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${library}")
  endif()
  target_link_libraries(${target} PRIVATE ${system_libraries})
endfunction()

function(_tensorcore_serve_ggml include_dir library system_libraries)
  if(NOT EXISTS "${library}")
    message(FATAL_ERROR "ggml needs tensorcore's static library, and ${library} is not installed.")
  endif()
  if(NOT TARGET ggml)
    _tensorcore_refuse_ggml("the project does not build ggml from source. Give the argument to ggml's own build.")
  endif()
  get_target_property(is_imported ggml IMPORTED)
  if(is_imported)
    _tensorcore_refuse_ggml("the project uses one that is already built. Give the argument to ggml's own build.")
  endif()
  get_target_property(source ggml SOURCE_DIR)
  _tensorcore_inspect_ggml(definitions "${source}" "${include_dir}")

  get_directory_property(targets DIRECTORY "${source}" BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "^ggml-cpu(-|$)")
  list(FILTER targets EXCLUDE REGEX "-feats$")
  if(NOT targets)
    _tensorcore_refuse_ggml("it has no CPU backend. Is GGML_CPU off?")
  endif()

  set(adapter "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/src/attention.cpp")
  set_source_files_properties("${adapter}" TARGET_DIRECTORY ggml PROPERTIES
    COMPILE_DEFINITIONS "${definitions}" INCLUDE_DIRECTORIES "${include_dir}")
  set_property(SOURCE "${source}/ggml-cpu/ggml-cpu.c" TARGET_DIRECTORY ggml APPEND PROPERTY
    COMPILE_DEFINITIONS ggml_compute_forward_flash_attn_ext=tensorcore_ggml_flash_attn_ext)
  set_property(SOURCE "${source}/ggml-cpu/ggml-cpu.cpp" TARGET_DIRECTORY ggml APPEND PROPERTY
    COMPILE_DEFINITIONS ggml_cpu_init=tensorcore_ggml_cpu_init)
  foreach(target IN LISTS targets)
    target_sources(${target} PRIVATE "${adapter}")
    _tensorcore_link_into(${target} "${library}" "${system_libraries}")
  endforeach()
  list(JOIN targets ", " names)
  message(STATUS "tensorcore serves flash attention in ${names}")
endfunction()
