"""This machine's build, installed in each way."""

import pytest
from installed import check_environment, check_tree, install_in_environment, succeed
from recording import BUILD, ROOT, run

PROJECT = """\
cmake_minimum_required(VERSION 3.14)
project(user CXX)
{}
add_executable(app {}/examples/demo/host_leak.cpp)
target_link_libraries(app vramwhy::headers)
"""
WAYS = {
    "find_package": "find_package(vramwhy 0.1 REQUIRED)",
    "FetchContent": f"include(FetchContent)\nFetchContent_Declare(vramwhy SOURCE_DIR {ROOT})\n"
    "FetchContent_MakeAvailable(vramwhy)",
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_an_installed_tree_works_after_a_move(prefix, tmp_path):
    check_tree(prefix, tmp_path)


@pytest.mark.parametrize("way", WAYS)
def test_a_cmake_project_gets_the_headers(prefix, tmp_path, way):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(WAYS[way], ROOT))
    succeed("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    succeed("cmake", "--build", tmp_path / "build")
    assert "60 frames" in succeed(tmp_path / "build/app")


def test_pip_installs_the_program_module_and_plugin(prefix, tmp_path):
    check_environment(install_in_environment(tmp_path, ROOT, {"VRAMWHY_PREFIX": prefix}), tmp_path)


def test_pip_says_what_a_failed_build_needs_and_can_leave_the_program_out(tmp_path):
    with pytest.raises(AssertionError, match="VRAMWHY_MODULE_ONLY=1"):
        install_in_environment(tmp_path, ROOT, {"PATH": "/nonexistent"})
    environment = install_in_environment(tmp_path, ROOT, {"VRAMWHY_MODULE_ONLY": 1})
    assert run(environment / "bin/python", "-c", "import vramwhy", cwd=tmp_path).returncode == 0
    assert not (environment / "bin/vramwhy").exists()
