# A project outside the checkout, which gets tensorcore in one of three ways.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tensorcore GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(tensorcore)
elseif(SUBDIRECTORY)
  add_subdirectory("${SUBDIRECTORY}" tensorcore)
  install(IMPORTED_RUNTIME_ARTIFACTS tensorcore::tensorcore LIBRARY DESTINATION shipped)
else()
  find_package(tensorcore ${WANTED_VERSION} REQUIRED)
endif()
enable_testing()

add_executable(shared image_batch.c)
target_link_libraries(shared PRIVATE tensorcore::tensorcore)

add_executable(static image_batch.c)
target_link_libraries(static PRIVATE tensorcore::static)

if(NOT OTHER_RUST)
  return()
endif()

add_library(plugin MODULE beside_rust.c)
target_link_libraries(plugin PRIVATE tensorcore::static "${OTHER_RUST}")

add_executable(rust_first beside_rust.c)
target_link_libraries(rust_first PRIVATE "${OTHER_RUST}" tensorcore::static)

add_executable(rust_last beside_rust.c)
target_link_libraries(rust_last PRIVATE tensorcore::static "${OTHER_RUST}")
