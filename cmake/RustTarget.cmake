# Sets `rust_target` to the target that matches the C compiler, and `rust_is_native` if that is rustc's own.
#
# The compiler is asked, since a toolchain file's variables do not tell musl from glibc, nor see -m32.

set(TENSORCORE_RUST_TARGET "" CACHE STRING "Rust's target; empty follows the C compiler")

function(_tensorcore_ask_compiler question answer)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(_tensorcore_compiled "${PROJECT_BINARY_DIR}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/rust_target.c"
    COMPILE_DEFINITIONS -D${question} OUTPUT_VARIABLE output)
  unset(_tensorcore_compiled CACHE)
  set(${answer} unknown PARENT_SCOPE)
  if(output MATCHES "answer=([a-z0-9_-]+)")
    set(${answer} ${CMAKE_MATCH_1} PARENT_SCOPE)
  endif()
endfunction()

list(LENGTH CMAKE_OSX_ARCHITECTURES num_architectures)
if(APPLE AND num_architectures GREATER 1)
  message(FATAL_ERROR "tensorcore builds for one architecture at a time, not for ${CMAKE_OSX_ARCHITECTURES}. "
    "Build each, and join the libraries with lipo.")
endif()

execute_process(COMMAND "${TENSORCORE_RUSTC}" --print host-tuple WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  OUTPUT_VARIABLE rust_host OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

set(rust_target "${TENSORCORE_RUST_TARGET}")
if(NOT rust_target)
  _tensorcore_ask_compiler(ASK_PROCESSOR processor)
  _tensorcore_ask_compiler(ASK_SYSTEM system)
  if(system STREQUAL pc-windows-gnu)
    # llvm-mingw has MinGW's macros, but LLVM's runtime in the place of libgcc.
    separate_arguments(options NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
      list(APPEND options "--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    execute_process(COMMAND "${CMAKE_C_COMPILER}" ${options} -print-libgcc-file-name OUTPUT_VARIABLE runtime ERROR_QUIET)
    if(runtime MATCHES "clang_rt")
      set(system pc-windows-gnullvm)
    endif()
  endif()
  set(rust_target ${processor}-${system})
  # A distribution's rustc may have the distribution's name in the place of "unknown".
  string(REGEX REPLACE "^([^-]+)-[^-]+-linux" "\\1-unknown-linux" plain_host "${rust_host}")
  if(processor STREQUAL unknown OR system STREQUAL unknown)
    if(CMAKE_CROSSCOMPILING)
      message(FATAL_ERROR "tensorcore cannot tell which of Rust's targets ${CMAKE_C_COMPILER} builds for. "
        "Set TENSORCORE_RUST_TARGET to one from `rustc --print target-list`.")
    endif()
    set(rust_target ${rust_host})
  elseif(rust_target STREQUAL plain_host)
    set(rust_target ${rust_host})
  endif()
endif()
message(STATUS "tensorcore's Rust target: ${rust_target}")

set(rust_is_native FALSE)
if(rust_target STREQUAL rust_host AND NOT CMAKE_CROSSCOMPILING)
  set(rust_is_native TRUE)
endif()

execute_process(COMMAND "${TENSORCORE_RUSTC}" --print target-libdir --target "${rust_target}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  OUTPUT_VARIABLE standard_library OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE is_unknown ERROR_QUIET)
if(is_unknown)
  message(FATAL_ERROR "Rust has no target ${rust_target}. "
    "Set TENSORCORE_RUST_TARGET to one from `rustc --print target-list`.")
elseif(NOT IS_DIRECTORY "${standard_library}" AND NOT DEFINED ENV{CARGO_UNSTABLE_BUILD_STD})
  message(FATAL_ERROR "tensorcore needs Rust's standard library for ${rust_target}. Install it with:\n"
    "  rustup target add ${rust_target}")
endif()
