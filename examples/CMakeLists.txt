add_executable(demo demo/demo.cpp)
vramwhy_recordable(demo examples)
add_executable(host-leak demo/host_leak.cpp)
vramwhy_recordable(host-leak examples)

if(NOT TARGET CUDA::cudnn)
  return()
endif()

add_library(network OBJECT common/network.cpp)
set_target_properties(network PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(network PUBLIC .)
target_link_libraries(network PUBLIC CUDA::cudart CUDA::cublas CUDA::cudnn)
vramwhy_recordable(network examples)

add_executable(library-startup library-startup/main.cpp)
vramwhy_recordable(library-startup examples)
target_link_libraries(library-startup PRIVATE network)

# Stripped, as a vendor would ship it.
add_library(toy-engine SHARED inference-loop/toy_engine.cpp)
vramwhy_recordable(toy-engine examples)
target_link_libraries(toy-engine PRIVATE network)
target_link_options(toy-engine PRIVATE -s)

add_executable(inference-loop inference-loop/main.cpp)
vramwhy_recordable(inference-loop examples)
target_link_libraries(inference-loop PRIVATE toy-engine)

vramwhy_find_cuda_library(nvinfer NvInfer.h)
if(TARGET CUDA::nvinfer)
  add_executable(inference-loop-tensorrt inference-loop/tensorrt.cpp)
  vramwhy_recordable(inference-loop-tensorrt examples)
  target_include_directories(inference-loop-tensorrt PRIVATE .)
  target_link_libraries(inference-loop-tensorrt PRIVATE CUDA::nvinfer CUDA::cudart)
endif()
set_target_properties(library-startup inference-loop PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
