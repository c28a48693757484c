# The adapter's part of tensorcore's own build: its target, for a project that adds this one after it has found
# ExecuTorch, and its install rules.

include("${CMAKE_CURRENT_LIST_DIR}/Adapter.cmake")

_tensorcore_executorch_target(runtime)
if(runtime OR EXECUTORCH_LIBRARIES)
  _tensorcore_add_executorch(reason)
  if(reason)
    message(STATUS "tensorcore::executorch is not available: ${reason}.")
  endif()
endif()

if(TENSORCORE_INSTALL)
  include(GNUInstallDirs)
  set(adapter_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorcore/executorch")
  install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/include/" TYPE INCLUDE)
  install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/src" DESTINATION "${adapter_dir}")
  install(FILES "${CMAKE_CURRENT_LIST_DIR}/Adapter.cmake" DESTINATION "${adapter_dir}")
endif()
