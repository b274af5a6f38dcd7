add_executable(demo demo/demo.cpp)
vramwhy_recordable(demo examples)
