pkg_check_modules(gstreamer QUIET IMPORTED_TARGET gstreamer-1.0)
if(NOT gstreamer_FOUND)
  message(STATUS "No GStreamer headers: pipelines will not be attributed to their elements")
  return()
endif()

add_library(gstvramwhy MODULE tracer.cpp)
set_target_properties(gstvramwhy PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/vramwhy-gstreamer CXX_VISIBILITY_PRESET hidden)
target_compile_options(gstvramwhy PRIVATE -fno-exceptions -fno-rtti)
# It must load into GStreamer 1.14 too, whatever it was built against.
target_compile_definitions(gstvramwhy PRIVATE GST_USE_UNSTABLE_API VRAMWHY_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
target_link_libraries(gstvramwhy PRIVATE PkgConfig::gstreamer ${CMAKE_DL_LIBS})
add_dependencies(vramwhy gstvramwhy)
