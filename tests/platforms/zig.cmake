# Cross-builds with Zig's C compiler, which brings musl's and macOS's headers. tools/test-platforms makes the programs.
set(CMAKE_C_COMPILER "$ENV{ZIG_PROGRAMS}/cc")
set(CMAKE_AR "$ENV{ZIG_PROGRAMS}/ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "$ENV{ZIG_PROGRAMS}/ranlib" CACHE FILEPATH "")
if("$ENV{ZIG_PROGRAMS}" MATCHES "macos[^/]*$")
  set(CMAKE_SYSTEM_NAME Darwin)
  # CMake 3.25 clears this flag unless it runs on a Mac, so it is told to read this file again afterwards.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
  set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_FILE}")
  set(CMAKE_SYSTEM_PROCESSOR arm64)
  set(CMAKE_INSTALL_NAME_TOOL true)
else()
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR x86_64)
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
  # GCC and Clang link an unwinder unasked.
  set(CMAKE_C_STANDARD_LIBRARIES -lunwind CACHE STRING "")
endif()
