"""Adds the program to the wheel, as files for the environment's bin and lib.

VRAMWHY_PREFIX names a built and installed tree, and VRAMWHY_PLATFORM its tag. Without one, the program is
built here. VRAMWHY_MODULE_ONLY=1 leaves it out.
"""

import os
import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

WORK = Path("build/wheel")
HAS_PROGRAM = not os.environ.get("VRAMWHY_MODULE_ONLY")


def build_program() -> Path:
    folder, prefix = str(WORK / "cmake"), WORK / "prefix"
    try:
        subprocess.check_call(["cmake", "-S", ".", "-B", folder, "-DCMAKE_BUILD_TYPE=Release"])
        subprocess.check_call(["cmake", "--build", folder, "--target", "vramwhy", "-j", str(os.cpu_count())])
        subprocess.check_call(["cmake", "--install", folder, "--prefix", str(prefix)])
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"vramwhy could not be built: {error}\n"
            "It needs g++ 11, CMake 3.22 and the packages that `scripts/install-packages build` installs.\n"
            "A built wheel needs none of them, and VRAMWHY_MODULE_ONLY=1 installs the Python module alone."
        ) from error
    return prefix


class BuildWithProgram(build_py):
    def run(self) -> None:
        super().run()
        if HAS_PROGRAM:
            prefix = Path(os.environ.get("VRAMWHY_PREFIX") or build_program())
            files = [path for path in sorted(prefix.rglob("*")) if path.is_file()]
            self.distribution.data_files = [
                (str(path.parent.relative_to(prefix)), [os.path.relpath(path)]) for path in files
            ]


WORK.mkdir(parents=True, exist_ok=True)
platform = os.environ.get("VRAMWHY_PLATFORM", sysconfig.get_platform()) if HAS_PROGRAM else "any"
setup(
    cmdclass={"build_py": BuildWithProgram},
    options={
        "build": {"build_base": str(WORK)},
        "egg_info": {"egg_base": str(WORK)},
        "bdist_wheel": {"plat_name": platform},
    },
)
