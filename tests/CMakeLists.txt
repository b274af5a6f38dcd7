add_subdirectory(unit)
add_subdirectory(fake_driver)
add_subdirectory(cli)
add_subdirectory(gpu)
