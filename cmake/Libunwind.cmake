# The recorder needs a libunwind that is position-independent, hidden and without C++ exception
# support. No distribution ships one, so it is built from the distribution's source package.
set(VRAMWHY_LIBUNWIND_SOURCE "" CACHE FILEPATH "A libunwind release tarball; fetched with apt when empty")

set(unwind_prefix ${PROJECT_BINARY_DIR}/libunwind)
if(NOT EXISTS ${unwind_prefix}/lib/libunwind.a OR NOT EXISTS ${unwind_prefix}/COPYING)
  message(STATUS "Building libunwind for the recorder")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} OBJCOPY=${CMAKE_OBJCOPY}
            ${PROJECT_SOURCE_DIR}/scripts/build-libunwind ${unwind_prefix} ${VRAMWHY_LIBUNWIND_SOURCE}
    COMMAND_ERROR_IS_FATAL ANY)
endif()

add_library(private_libunwind STATIC IMPORTED GLOBAL)
set_target_properties(private_libunwind PROPERTIES
  IMPORTED_LOCATION ${unwind_prefix}/lib/libunwind.a
  INTERFACE_INCLUDE_DIRECTORIES ${unwind_prefix}/include)
