# The programs around the adapter, built as a user's are: against an installed tensorcore.
cmake_minimum_required(VERSION 3.28...3.31)
project(tensorcore_executorch_programs LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Werror)
find_package(executorch REQUIRED COMPONENTS kernels_optimized kernels_quantized backend_xnnpack etdump)
find_package(tensorcore REQUIRED COMPONENTS executorch)
link_libraries(tensorcore::executorch executorch::kernels_optimized executorch::kernels_quantized)

add_executable(compare comparison/main.cpp comparison/difference.cpp comparison/inputs.cpp comparison/runner.cpp)
target_link_libraries(compare executorch::backend_xnnpack ${CMAKE_DL_LIBS})

add_library(cases STATIC tests/frame.cpp tests/cases.cpp tests/elementwise_cases.cpp
  tests/movement_cases.cpp tests/indexing_cases.cpp tests/row_cases.cpp)
foreach(name IN ITEMS operators behaviour benchmark)
  add_executable(${name} tests/${name}.cpp)
  target_link_libraries(${name} cases)
endforeach()
add_executable(modules tests/modules.cpp comparison/inputs.cpp)
target_link_libraries(modules executorch::backend_xnnpack executorch::etdump)
