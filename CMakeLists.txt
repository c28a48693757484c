cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)
project(tensorcore
  VERSION ${version}
  DESCRIPTION "Shapes, storage, elementwise operators and memory planning for C and C++ tensor runtimes"
  LANGUAGES C)

# The tests are in the C of GCC and Clang, with POSIX threads.
set(can_test ${PROJECT_IS_TOP_LEVEL})
if(WIN32 AND NOT MINGW OR IOS)
  set(can_test OFF)
endif()
option(TENSORCORE_BUILD_TESTS "Build the C tests" ${can_test})
option(TENSORCORE_INSTALL "Install the headers, libraries and packages" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Libraries.cmake)
include(adapters/executorch/Target.cmake)

if(TENSORCORE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(TENSORCORE_BUILD_TESTS)
  include(cmake/Tests.cmake)
endif()
