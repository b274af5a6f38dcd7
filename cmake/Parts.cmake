# Gives `target` the headers of src/<folder> and of no other folder, so that including a part
# without linking it does not compile.
function(vramwhy_expose_folder target scope folder)
  set(root ${PROJECT_BINARY_DIR}/parts/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

# Builds src/<folder> as vramwhy_<folder>. The other arguments are what it may use.
function(vramwhy_part folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  add_library(vramwhy_${folder} STATIC ${sources})
  vramwhy_expose_folder(vramwhy_${folder} PUBLIC ${folder})
  target_link_libraries(vramwhy_${folder} PUBLIC ${ARGN})
endfunction()
