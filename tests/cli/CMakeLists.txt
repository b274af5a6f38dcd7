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
test_plugin(plugin plugin fake_cuda fake_cublas)
test_plugin(old_plugin plugin fake_cuda fake_old_cublas)
test_plugin(other_preload other_preload)

add_executable(static_program programs/static_program.cpp)
vramwhy_recordable(static_program tests)
target_link_options(static_program PRIVATE -static)
