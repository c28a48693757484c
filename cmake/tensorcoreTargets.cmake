# The targets, which are the same in a build tree and in an installed package.

# Further arguments go to add_library.
function(_tensorcore_add_targets include_dir soname)
  add_library(tensorcore::tensorcore SHARED IMPORTED ${ARGN})
  add_library(tensorcore::static STATIC IMPORTED ${ARGN})
  set_target_properties(tensorcore::tensorcore tensorcore::static PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")
  set_target_properties(tensorcore::tensorcore PROPERTIES IMPORTED_SONAME ${soname})
  set_target_properties(tensorcore::static PROPERTIES INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endfunction()

function(_tensorcore_locate_targets property library_dir shared_file)
  set_target_properties(tensorcore::tensorcore PROPERTIES ${property} "${library_dir}/${shared_file}")
  set_target_properties(tensorcore::static PROPERTIES ${property} "${library_dir}/libtensorcore.a")
endfunction()
