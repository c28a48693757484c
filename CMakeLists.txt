cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)
project(tensorcore
  VERSION ${version}
  DESCRIPTION "Shapes, storage, elementwise operators and memory planning for C and C++ tensor runtimes"
  LANGUAGES C)

option(TENSORCORE_BUILD_TESTS "Build the C tests" ${PROJECT_IS_TOP_LEVEL})
option(TENSORCORE_INSTALL "Install the headers, libraries and packages" ${PROJECT_IS_TOP_LEVEL})

# The name that build.rs gives the shared library, and the file behind it.
set(soname libtensorcore.so.0)
set(shared_file libtensorcore.so.${PROJECT_VERSION})

include(cmake/Libraries.cmake)

if(TENSORCORE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(TENSORCORE_BUILD_TESTS)
  enable_testing()
  file(GLOB test_sources CONFIGURE_DEPENDS ctests/*.c)
  foreach(source IN LISTS test_sources)
    cmake_path(GET source STEM name)
    add_executable(tensorcore_test_${name} "${source}")
    target_compile_features(tensorcore_test_${name} PRIVATE c_std_11)
    target_compile_options(tensorcore_test_${name} PRIVATE -Wall -Wextra)
    target_link_libraries(tensorcore_test_${name} PRIVATE tensorcore::tensorcore pthread m)
    add_test(NAME tensorcore.${name} COMMAND tensorcore_test_${name})
  endforeach()
endif()
