# The programs around the adapter, built as a user's are: against an installed tensorcore and ExecuTorch's wheel.
cmake_minimum_required(VERSION 3.21...3.31)
project(tensorcore_executorch_programs LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Werror)
find_package(executorch REQUIRED)
find_package(tensorcore REQUIRED COMPONENTS executorch)
# Before CMake 3.28 the wheel has no targets, and the adapter links all its libraries but the quantized kernels.
link_libraries(tensorcore::executorch $<TARGET_NAME_IF_EXISTS:executorch::kernels_optimized>
  $<TARGET_NAME_IF_EXISTS:executorch::backend_xnnpack> ${EXECUTORCH_QUANTIZED_KERNELS_LIBRARY})
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(inputs OBJECT comparison/inputs.cpp)
add_library(comparison MODULE comparison/compare.cpp comparison/difference.cpp comparison/runner.cpp
  comparison/table.cpp comparison/trial.cpp)
target_link_libraries(comparison inputs)

add_library(cases STATIC tests/frame.cpp tests/cases.cpp tests/elementwise_cases.cpp
  tests/movement_cases.cpp tests/indexing_cases.cpp tests/row_cases.cpp tests/attention_cases.cpp)
foreach(name IN ITEMS operators behaviour benchmark)
  add_executable(${name} tests/${name}.cpp)
  target_link_libraries(${name} cases)
endforeach()
add_executable(modules tests/modules.cpp)
target_link_libraries(modules inputs $<TARGET_NAME_IF_EXISTS:executorch::etdump>)
add_library(plugin MODULE tests/plugin.cpp)
target_link_options(plugin PRIVATE LINKER:--exclude-libs,ALL)
