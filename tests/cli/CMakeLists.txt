# The programs that the command-line tests record. The other arguments are what one links.
function(test_program name)
  add_executable(${name} programs/${name}.cpp)
  vramwhy_recordable(${name} tests)
  target_link_libraries(${name} PRIVATE Threads::Threads ${ARGN})
endfunction()

function(test_plugin name source)
  add_library(${name} SHARED programs/${source}.cpp)
  vramwhy_recordable(${name} tests)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

test_program(linked fake_cuda fake_cublas)
test_program(looks_up)
target_include_directories(looks_up PRIVATE ../fake_driver)
test_program(delicate)
test_program(host)
test_program(marks fake_cuda)
test_program(corpus fake_cuda fake_cublas vendor)
test_program(growth fake_cuda fake_cublas vendor)
test_plugin(vendor vendor fake_cuda)
target_link_options(vendor PRIVATE -s)
test_plugin(callback callback)
# The name is how a pool is recognised.
test_plugin(c10 fake_c10)
test_plugin(c10_cuda fake_c10_cuda c10 fake_cuda)
test_plugin(xla_cuda_plugin plugin fake_cuda fake_cublas)
target_link_options(c10_cuda PRIVATE -s)
test_plugin(plugin plugin fake_cuda fake_cublas)
test_plugin(old_plugin plugin fake_cuda fake_old_cublas)
test_plugin(other_preload other_preload)

add_executable(static_program programs/static_program.cpp)
vramwhy_recordable(static_program tests)
target_link_options(static_program PRIVATE -static)

target_include_directories(host PRIVATE ../fake_driver)
target_include_directories(marks SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})  # for NVTX, if it is there
