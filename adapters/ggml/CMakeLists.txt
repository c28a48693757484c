# The programs that test and measure the adapter, with the llama.cpp or whisper.cpp in the folder HOST.
# `build` configures this with the adapter and without. A user's build needs nothing of it.
cmake_minimum_required(VERSION 3.21...3.31)
project(tensorcore_ggml_programs C CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

# These would have the build fetch a web page for the server, and look for OpenSSL.
option(LLAMA_USE_PREBUILT_UI "" OFF)
option(LLAMA_OPENSSL "" OFF)
add_subdirectory("${HOST}" llama.cpp EXCLUDE_FROM_ALL)
find_package(Threads REQUIRED)

function(add_program name source)
  add_executable(${name} EXCLUDE_FROM_ALL "${source}")
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${name} PRIVATE ${ARGN} Threads::Threads)
endfunction()

add_program(attention tests/attention.cpp ggml)
if(TARGET llama)
  add_program(measure comparison/measure.cpp llama)
  add_executable(test-backend-ops EXCLUDE_FROM_ALL "${HOST}/tests/test-backend-ops.cpp")
  target_compile_features(test-backend-ops PRIVATE cxx_std_17)
  target_link_libraries(test-backend-ops PRIVATE ggml Threads::Threads)
endif()

# These are slow to optimise, and none is timed.
foreach(target test-backend-ops llama-common mtmd cpp-httplib server-context llama-server-impl llama-bench-impl
    common whisper whisper-cli)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE -O0)
  endif()
endforeach()
