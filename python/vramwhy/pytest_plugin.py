"""Fails a test that leaks or breaks a memory budget.

A test marked `@pytest.mark.vramwhy(max_gpu="2G")`, or any test under `--vramwhy`, runs once, in a pytest of
its own under `vramwhy run`. Its own outcome comes back unchanged, and then `vramwhy check` judges the trace.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Optional

import pytest

_TEST_VARIABLE, _REPORTS_VARIABLE = "VRAMWHY_PYTEST_TEST", "VRAMWHY_PYTEST_REPORTS"
_VALUE_OPTIONS = ("max_gpu", "max_host", "max_gpu_growth", "max_host_growth", "suppress")


class _SingleTest:
    """In the recorded pytest: runs one test, and writes its reports down."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.test = os.environ.pop(_TEST_VARIABLE)
        self.path = Path(os.environ.pop(_REPORTS_VARIABLE))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        items[:] = [item for item in items if item.nodeid == self.test]

    def pytest_runtest_logreport(self, report: Any) -> None:
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        with self.path.open("a") as file:
            file.write(json.dumps(data, default=str) + "\n")


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--vramwhy", action="store_true", help="check every test for leaks, as if it were marked"
    )


def pytest_configure(config: Any) -> None:
    options = ", ".join(f"{name}=None" for name in _VALUE_OPTIONS)
    config.addinivalue_line(
        "markers", f"vramwhy({options}, allow_blind=False): fail on a leak or a broken budget"
    )
    if _TEST_VARIABLE in os.environ:
        config.pluginmanager.register(_SingleTest(config), "vramwhy-single-test")


def _check_options(settings: Dict[str, Any]) -> List[str]:
    unknown = set(settings) - {*_VALUE_OPTIONS, "allow_blind"}
    if unknown:
        raise ValueError(
            f"unknown option {', '.join(sorted(unknown))}; use {', '.join(_VALUE_OPTIONS)} or allow_blind"
        )
    given = [name for name in _VALUE_OPTIONS if settings.get(name) is not None]
    options = [f"--{name.replace('_', '-')}={settings[name]}" for name in given]
    return [*options, "--allow-blind"] if settings.get("allow_blind") else options


def _run(command: List[str], **options: Any) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False, **options
    )


def _failure(item: Any, text: str) -> Any:
    return pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "call")


def _record_and_check(item: Any, program: str, options: List[str]) -> List[Any]:
    config = item.config
    folder = Path(tempfile.mkdtemp(prefix="vramwhy-"))
    trace, log = str(folder / "test.vramwhy"), folder / "reports.jsonl"
    log.touch()
    arguments = ["-p", __name__, *map(str, config.invocation_params.args)]
    if config.pluginmanager.hasplugin("xdist"):
        arguments.append("-n0")
    recorded = _run(
        [program, "run", "-o", trace, "--", sys.executable, "-m", "pytest", *arguments],
        cwd=config.invocation_params.dir,
        env={**os.environ, _TEST_VARIABLE: item.nodeid, _REPORTS_VARIABLE: str(log)},
    )
    lines = log.read_text().splitlines()
    reports = [
        config.hook.pytest_report_from_serializable(config=config, data=json.loads(line)) for line in lines
    ]
    if not reports or reports[-1].when != "teardown":
        return [
            _failure(item, f"the recorded pytest ended with status {recorded.returncode}:\n{recorded.stdout}")
        ]
    for report in reports:
        if isinstance(report.longrepr, list):  # a skip's reason was a tuple before it was JSON
            report.longrepr = tuple(report.longrepr)
        if report.when == "call" and report.passed:
            checked = _run([program, "check", trace, *options])
            if checked.returncode != 0:
                report.outcome, report.longrepr = "failed", f"{checked.stdout}\nMore: vramwhy report {trace}"
                return reports
    shutil.rmtree(folder)
    return reports


def _reports_for(item: Any, marker: Any) -> List[Any]:
    # An environment that was not activated has its programs beside its interpreter.
    folders = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    program = shutil.which(os.environ.get("VRAMWHY", "vramwhy"), path=folders)
    if program is None:
        return [_failure(item, "vramwhy is not on PATH; put it there, or name it in the variable VRAMWHY")]
    if marker is not None and marker.args:
        return [_failure(item, 'pytest.mark.vramwhy takes only keywords, such as max_gpu="2G"')]
    try:
        options = _check_options(marker.kwargs if marker is not None else {})
    except ValueError as error:
        return [_failure(item, f"pytest.mark.vramwhy: {error}")]
    return _record_and_check(item, program, options)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: Any, nextitem: Any) -> Optional[bool]:
    marker = item.get_closest_marker("vramwhy")
    wanted = marker is not None or item.config.getoption("vramwhy")
    if not wanted or item.config.pluginmanager.hasplugin("vramwhy-single-test"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in _reports_for(item, marker):
        item.ihook.pytest_runtest_logreport(report=report)
    item.session._setupstate.teardown_exact(nextitem)  # the test before kept its fixtures for this one
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
