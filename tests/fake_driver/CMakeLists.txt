# Stand-ins for NVIDIA's libraries. They prove the plumbing only: facts about GPUs come from tests/gpu.
function(fake_library target source name version)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake)
  target_include_directories(${target} PUBLIC .)
  target_compile_options(${target} PRIVATE -O1 -fno-optimize-sibling-calls)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} ${ARGN})
endfunction()

fake_library(fake_kernel "kernel.cpp;nvmap_kernel.cpp" fake-kernel 1)
fake_library(fake_video video.cpp nvbufsurface 1)
fake_library(fake_nvml nvml.cpp nvidia-ml 1)
fake_library(fake_cuda cuda.cpp cuda 1)
fake_library(fake_cublas cublas.cpp cublas 12 fake_cuda)
fake_library(fake_old_cublas cublas.cpp cublas-old 11 fake_cuda)
target_compile_definitions(fake_old_cublas PRIVATE OLD_VERSION)
