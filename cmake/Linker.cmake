# Sets `link_options`, with which rustc links the shared library as CMake would link one of its own.

set(flags "${CMAKE_SHARED_LINKER_FLAGS}")
if(NOT rust_is_native AND NOT rust_target MATCHES "-msvc$")
  # These may choose the ABI or the system's root. CMake links with them too.
  string(PREPEND flags "${CMAKE_C_FLAGS} ")
endif()
separate_arguments(link_options NATIVE_COMMAND "${flags}")
# rustc's own options may draw a warning.
list(FILTER link_options EXCLUDE REGEX "^-Werror")

if(NOT rust_target MATCHES "-msvc$")
  if(CMAKE_SYSROOT_LINK)
    list(PREPEND link_options "--sysroot=${CMAKE_SYSROOT_LINK}")
  elseif(CMAKE_SYSROOT)
    list(PREPEND link_options "--sysroot=${CMAKE_SYSROOT}")
  endif()
  foreach(setting TARGET EXTERNAL_TOOLCHAIN)
    if(CMAKE_C_COMPILER_${setting} AND CMAKE_C_COMPILER_ID MATCHES Clang)
      list(PREPEND link_options "${CMAKE_C_COMPILE_OPTIONS_${setting}}${CMAKE_C_COMPILER_${setting}}")
    endif()
  endforeach()
endif()
list(TRANSFORM link_options PREPEND -Clink-arg=)

set(configs "${CMAKE_BUILD_TYPE}")
if(is_multi_config)
  set(configs "${CMAKE_CONFIGURATION_TYPES}")
endif()
foreach(config IN LISTS configs)
  string(TOUPPER "CMAKE_SHARED_LINKER_FLAGS_${config}" variable)
  separate_arguments(config_options NATIVE_COMMAND "${${variable}}")
  foreach(option IN LISTS config_options)
    list(APPEND link_options "$<$<CONFIG:${config}>:-Clink-arg=${option}>")
  endforeach()
endforeach()

# CMake finds the binutils by the compiler's first word, so for "ccache aarch64-linux-gnu-gcc" it takes the host's.
if(CMAKE_C_COMPILER_ARG1 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  separate_arguments(words NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
  set(variables CMAKE_LINKER CMAKE_OBJCOPY CMAKE_AR CMAKE_STRIP)
  set(tools ld objcopy ar strip)
  foreach(variable tool IN ZIP_LISTS variables tools)
    execute_process(COMMAND "${CMAKE_C_COMPILER}" ${words} -print-prog-name=${tool}
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE "${path}")
      set(${variable} "${path}")
    endif()
  endforeach()
endif()

if(rust_target MATCHES "-msvc$")
  set(linker "${CMAKE_LINKER}")
elseif(NOT CMAKE_C_COMPILER_ARG1)
  set(linker "${CMAKE_C_COMPILER}")
elseif(CMAKE_HOST_WIN32)
  set(linker "${PROJECT_BINARY_DIR}/linker-cc.cmd")
  file(GENERATE OUTPUT "${linker}" CONTENT "@\"${CMAKE_C_COMPILER}\" ${CMAKE_C_COMPILER_ARG1} %*\n")
else()
  # rustc takes a program alone, and the second word of "ccache gcc" or "zig cc" must come first.
  set(linker "${PROJECT_BINARY_DIR}/linker-cc")
  string(REPLACE "'" "'\\''" program "${CMAKE_C_COMPILER}")
  file(GENERATE OUTPUT "${linker}" CONTENT "#!/bin/sh\nexec '${program}' ${CMAKE_C_COMPILER_ARG1} \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
# A plain native build keeps rustc's own choice, so that it can share its files with cargo's other users.
if(link_options OR NOT rust_is_native)
  list(PREPEND link_options "-Clinker=${linker}")
endif()
