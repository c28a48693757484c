# The libraries' files on this system. build.rs gives the shared library the same `soname`.
#
#   shared_file   the shared library itself, to which `link_names` lead in turn
#   cargo_shared, cargo_static, cargo_import   what cargo calls the files

include(cmake/tensorcoreTargets.cmake)
_tensorcore_describe_system()

set(cargo_static libtensorcore.a)
set(link_names "")
if(WIN32)
  set(cargo_shared tensorcore.dll)
  set(shared_file tensorcore.dll)
  set(soname tensorcore.dll)
  set(cargo_import libtensorcore.dll.a)
  if(import_file MATCHES "\\.lib$")
    set(cargo_static tensorcore.lib)
    set(cargo_import tensorcore.dll.lib)
  endif()
elseif(ANDROID)
  set(cargo_shared libtensorcore.so)
  set(shared_file libtensorcore.so)
  set(soname libtensorcore.so)
elseif(APPLE)
  set(cargo_shared libtensorcore.dylib)
  set(shared_file libtensorcore.${PROJECT_VERSION}.dylib)
  set(soname libtensorcore.0.dylib)
  set(link_names ${soname} libtensorcore.dylib)
else()
  set(cargo_shared libtensorcore.so)
  set(shared_file libtensorcore.so.${PROJECT_VERSION})
  set(soname libtensorcore.so.0)
  set(link_names ${soname} libtensorcore.so)
endif()
