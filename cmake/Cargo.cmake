# Sets `cargo_command`, which builds both libraries, and `cargo_output`, the directory where they land.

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

set(profile "$<IF:$<CONFIG:Debug>,dev,release>")
if(TENSORCORE_CARGO_PROFILE)
  set(profile "${TENSORCORE_CARGO_PROFILE}")
endif()

include(cmake/RustTarget.cmake)

# Make hands its jobserver only to other makes, and cargo warns about one that it cannot open.
set(environment --unset=MAKEFLAGS "RUSTC=${TENSORCORE_RUSTC}")
if(rust_target MATCHES "-musl")
  # Otherwise Rust brings a C library of its own, and cannot make a shared library.
  list(APPEND environment "RUSTFLAGS=$ENV{RUSTFLAGS} -Ctarget-feature=-crt-static")
endif()
if(APPLE AND IS_DIRECTORY "${CMAKE_OSX_SYSROOT}")
  list(APPEND environment "SDKROOT=${CMAKE_OSX_SYSROOT}")
endif()
if(IOS AND CMAKE_OSX_DEPLOYMENT_TARGET)
  list(APPEND environment "IPHONEOS_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
elseif(APPLE AND CMAKE_OSX_DEPLOYMENT_TARGET)
  list(APPEND environment "MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
endif()

# What the C compiler needs besides its name, to link for the target.
separate_arguments(driver_options NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1}")
if(CMAKE_SYSROOT)
  list(APPEND driver_options "--sysroot=${CMAKE_SYSROOT}")
endif()
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND driver_options "--target=${CMAKE_C_COMPILER_TARGET}")
endif()

set(cargo_command
  "${CMAKE_COMMAND}" -E env ${environment}
  "${TENSORCORE_CARGO}" rustc --locked --lib --crate-type cdylib,staticlib --profile "${profile}"
  --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml" --target-dir "${TENSORCORE_CARGO_TARGET_DIR}")
set(cargo_output "${TENSORCORE_CARGO_TARGET_DIR}")
if(NOT rust_is_native)
  string(APPEND cargo_output "/${rust_target}")
  list(APPEND cargo_command --target "${rust_target}" --)
  if(rust_target MATCHES "-msvc$")
    list(APPEND cargo_command "-Clinker=${CMAKE_LINKER}")
  else()
    list(TRANSFORM driver_options PREPEND -Clink-arg= OUTPUT_VARIABLE link_arguments)
    list(APPEND cargo_command "-Clinker=${CMAKE_C_COMPILER}" ${link_arguments})
  endif()
endif()
string(APPEND cargo_output "/$<IF:$<STREQUAL:${profile},dev>,debug,${profile}>")
