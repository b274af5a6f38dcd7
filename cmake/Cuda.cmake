# The CUDA toolkit is optional: only the GPU tests' programs and some examples need it.
include(CheckLanguage)
if(NOT CMAKE_CROSSCOMPILING)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "GPUs to build the tests and examples for")
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  find_package(CUDAToolkit)
endif()

# Defines CUDA::<name> for a library that FindCUDAToolkit does not know, if it is installed.
function(vramwhy_find_cuda_library name header)
  find_library(${name}_LIBRARY ${name} HINTS ${CUDAToolkit_LIBRARY_DIR})
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(${name}_LIBRARY AND ${name}_INCLUDE_DIR AND NOT TARGET CUDA::${name})
    add_library(CUDA::${name} SHARED IMPORTED GLOBAL)
    set_target_properties(CUDA::${name} PROPERTIES
      IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  endif()
endfunction()

if(CUDAToolkit_FOUND)
  vramwhy_find_cuda_library(cudnn cudnn.h)
  vramwhy_find_cuda_library(nccl nccl.h)
  vramwhy_find_cuda_library(nvJitLink nvJitLink.h)

  # Two cases are about what merely linking libtorch costs.
  find_library(VRAMWHY_LIBTORCH torch_cuda HINTS ${VRAMWHY_TORCH_FOLDER} DOC "libtorch_cuda.so")
  if(VRAMWHY_LIBTORCH)
    add_library(libtorch INTERFACE)
    target_link_libraries(libtorch INTERFACE -Wl,--no-as-needed,--allow-shlib-undefined ${VRAMWHY_LIBTORCH})
  endif()
endif()
