# Sets `cargo_command`, which builds both libraries, and `cargo_output`, the directory where they land.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "tensorcore's CMake build supports Linux, not ${CMAKE_SYSTEM_NAME}. See docs/linking.md.")
endif()

find_program(TENSORCORE_CARGO cargo PATHS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH DOC "Rust's build tool")
if(NOT TENSORCORE_CARGO)
  message(FATAL_ERROR
    "tensorcore is written in Rust, and cargo was not found. Install Rust 1.94 or later from https://rustup.rs, "
    "or set TENSORCORE_CARGO to cargo's path. An archive made by cpack needs no Rust.")
endif()
cmake_path(GET TENSORCORE_CARGO PARENT_PATH cargo_directory)
find_program(TENSORCORE_RUSTC rustc HINTS "${cargo_directory}" NO_CMAKE_FIND_ROOT_PATH REQUIRED DOC "Rust's compiler")

set(TENSORCORE_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds; build trees may share it")
set(TENSORCORE_CARGO_PROFILE "" CACHE STRING "dev or release; empty is dev for Debug and release otherwise")
set(TENSORCORE_RUST_TARGET "" CACHE STRING "Rust's target; empty follows CMAKE_SYSTEM_PROCESSOR")

set(profile "$<IF:$<CONFIG:Debug>,dev,release>")
if(TENSORCORE_CARGO_PROFILE)
  set(profile "${TENSORCORE_CARGO_PROFILE}")
endif()

# Make hands its jobserver only to other makes, and cargo warns about one that it cannot open.
set(cargo_command
  "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "RUSTC=${TENSORCORE_RUSTC}"
  "${TENSORCORE_CARGO}" rustc --locked --lib --crate-type cdylib,staticlib --profile "${profile}"
  --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml" --target-dir "${TENSORCORE_CARGO_TARGET_DIR}")
set(cargo_output "${TENSORCORE_CARGO_TARGET_DIR}")

set(rust_target "${TENSORCORE_RUST_TARGET}")
if(CMAKE_CROSSCOMPILING AND NOT rust_target)
  string(REPLACE arm64 aarch64 rust_target "${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu")
endif()
if(rust_target)
  string(APPEND cargo_output "/${rust_target}")
  list(APPEND cargo_command --target "${rust_target}" -- "-Clinker=${CMAKE_C_COMPILER}")
  if(CMAKE_SYSROOT)
    list(APPEND cargo_command "-Clink-arg=--sysroot=${CMAKE_SYSROOT}")
  endif()
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
    list(APPEND cargo_command "-Clink-arg=--target=${CMAKE_C_COMPILER_TARGET}")
  endif()
endif()
string(APPEND cargo_output "/$<IF:$<STREQUAL:${profile},dev>,debug,${profile}>")
