# The event types alone: the recorder shares them with the trace but must not link it.
add_library(vramwhy_events INTERFACE)
vramwhy_expose_folder(vramwhy_events INTERFACE trace)

add_library(vramwhy_ring INTERFACE)
vramwhy_expose_folder(vramwhy_ring INTERFACE ring)
target_link_libraries(vramwhy_ring INTERFACE vramwhy_events)

vramwhy_part(trace fmt::fmt PkgConfig::zstd)
vramwhy_part(system fmt::fmt ${CMAKE_DL_LIBS})
vramwhy_part(binaries PkgConfig::elfutils)
vramwhy_part(ledger vramwhy_trace)
file(GLOB frameworks CONFIGURE_DEPENDS ledger/frameworks/*.inc)
list(TRANSFORM frameworks REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN frameworks "" framework_includes)
file(GENERATE OUTPUT generated/all_frameworks.inc CONTENT "${framework_includes}")
target_include_directories(vramwhy_ledger PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
vramwhy_part(collector vramwhy_ring vramwhy_system vramwhy_binaries vramwhy_ledger Threads::Threads)
vramwhy_part(diagnose vramwhy_ledger)
vramwhy_part(report vramwhy_diagnose nlohmann_json::nlohmann_json)

file(GLOB command_sources CONFIGURE_DEPENDS commands/*.cpp)
add_executable(vramwhy ${command_sources})
vramwhy_expose_folder(vramwhy PRIVATE commands)
target_link_libraries(vramwhy PRIVATE vramwhy_collector vramwhy_report CLI11::CLI11)
target_compile_definitions(vramwhy PRIVATE VRAMWHY_VERSION="${PROJECT_VERSION}")
add_dependencies(vramwhy vramwhy_recorder)

add_subdirectory(recorder)
