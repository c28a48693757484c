# The programs of docs/embedding.md, built against an installed tensorcore.
cmake_minimum_required(VERSION 3.21)
project(tensorcore_embedding C)

find_package(tensorcore REQUIRED)
find_package(OpenMP REQUIRED)
enable_testing()

foreach(name allocator arena device_memory kv_cache log reshape threadpool)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE tensorcore::tensorcore)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_libraries(threadpool PRIVATE OpenMP::OpenMP_C)
