# The C tests, for ctest.

enable_testing()
find_package(Threads REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS ctests/*.c)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  set(program tensorcore_test_${name})
  add_executable(${program} "${source}")
  target_compile_features(${program} PRIVATE c_std_11)
  target_compile_options(${program} PRIVATE -Wall -Wextra)
  target_compile_definitions(${program} PRIVATE "$<$<STREQUAL:${profile},dev>:DEBUG_LIBRARY>")
  target_link_libraries(${program} PRIVATE tensorcore::tensorcore Threads::Threads m)
  if(WIN32)
    # A program finds the DLLs that lie beside it, and should need no other.
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${library_dir}")
    target_link_libraries(${program} PRIVATE pthread -static)
  elseif(rust_target MATCHES "^i686")
    # The x87 would compute the expected values with more bits.
    target_compile_options(${program} PRIVATE -msse2 -mfpmath=sse)
  endif()
  add_test(NAME tensorcore.${name} COMMAND ${program})
endforeach()
