# Installs share/tensorcore/ggml.cmake and the source that it compiles. cmake/Install.cmake includes this.

set(data_dir "${CMAKE_INSTALL_DATADIR}/tensorcore")
file(RELATIVE_PATH include_from_data "${CMAKE_INSTALL_FULL_DATADIR}/tensorcore" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH lib_from_data "${CMAKE_INSTALL_FULL_DATADIR}/tensorcore" "${CMAKE_INSTALL_FULL_LIBDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/ggml.cmake.in" "${generated}/ggml.cmake" @ONLY)
install(FILES "${generated}/ggml.cmake" DESTINATION "${data_dir}")
install(FILES "${CMAKE_CURRENT_LIST_DIR}/Adapter.cmake" DESTINATION "${data_dir}/ggml")
install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/src" DESTINATION "${data_dir}/ggml")
