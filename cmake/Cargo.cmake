# Sets `cargo_command`, which builds both libraries, and `cargo_output`, the directory where they land.
# Run it among the sources: cargo looks for its configuration, such as that of `cargo vendor`, from there up.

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

cmake_path(ABSOLUTE_PATH TENSORCORE_CARGO_TARGET_DIR BASE_DIRECTORY "${PROJECT_BINARY_DIR}" OUTPUT_VARIABLE cargo_target_dir)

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

include(cmake/Linker.cmake)

# The target is always named, or cargo's own configuration could choose another, and write elsewhere.
set(cargo_command
  "${CMAKE_COMMAND}" -E env ${environment}
  "${TENSORCORE_CARGO}" rustc --locked --lib --crate-type cdylib,staticlib --profile "${profile}"
  --target "${rust_target}" --target-dir "${cargo_target_dir}" -- ${link_options})
set(cargo_output "${cargo_target_dir}/${rust_target}/$<IF:$<STREQUAL:${profile},dev>,debug,${profile}>")
