"""A pytest plugin that appends the result of each test to takim's records file, as JSON lines."""

import os
import re
from contextlib import suppress
from json import JSONEncoder
from typing import Any, Dict, Iterator, List

import pytest

MODE_VARIABLE = "TAKIM_TEST_CAPTURE"
RECORDS_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "records")
ADDED_OPTIONS = re.compile(r" ?--override-ini=verbosity_test_cases=01( --continue-on-collection-errors --maxfail=0)?")
MAX_MESSAGE_LENGTH = 500


class Recorder:
    """Records one top-level session. With pytest-xdist it runs in the controller only."""

    def __init__(self, mode: str) -> None:
        self.mode = mode
        # Both are created before any test can patch `open` or `json`.
        self.records = open(RECORDS_PATH, "ab", buffering=0)
        self.encode = JSONEncoder().encode
        self.root_directory = ""
        self.items: Dict[str, Any] = {}
        self.unfinished: Dict[str, Dict[str, Any]] = {}

    def write_record(self, **fields: Any) -> None:
        with suppress(OSError, ValueError):
            line = self.encode(dict(fields, runner="pytest")) + "\n"
            self.records.write(line.encode("ascii"))

    def close(self) -> None:
        for record in self.unfinished.values():
            if record["status"] == "failed":
                self.write_record(**record)
        self.records.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        reset_verbosity(config)
        if self.mode == "keep_going":
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

    def pytest_sessionstart(self, session: Any) -> None:
        self.root_directory = str(getattr(session.config, "rootpath", None) or session.config.rootdir)
        if not session.config.option.collectonly:
            self.write_record(event="run")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write_record(event="load_error")

    def pytest_itemcollected(self, item: Any) -> None:
        self.items[item.nodeid] = item

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self.unfinished[report.nodeid] = self.create_record(report.nodeid)
            return
        if report.nodeid not in self.unfinished:
            self.unfinished[report.nodeid] = self.create_record(report.nodeid)
        record = self.unfinished[report.nodeid]
        if record["status"] != "failed":
            record.update(get_phase_result(report))
        if report.when == "teardown":
            del self.unfinished[report.nodeid]
            if record["status"]:
                self.write_record(**record)

    def create_record(self, node_id: str) -> Dict[str, Any]:
        without_parameters, bracket, parameters = node_id.partition("::")[2].partition("[")
        names: List[str] = without_parameters.split("::")
        source_name = names[-1]
        names[-1] += bracket + parameters
        # The path in a node id is ambiguous for a file outside the root directory.
        path = getattr(self.items.get(node_id), "path", None)
        path = path or self.root_directory + "/" + node_id.partition("::")[0]
        return {"event": "test", "path": str(path), "names": names, "source_name": source_name, "status": None}


def get_phase_result(report: Any) -> Dict[str, str]:
    """Returns the fields of a test record that the report of one phase or subtest decides."""
    if report.failed:
        return {"status": "failed", "message": get_failure_message(report)}
    is_subtest = hasattr(report, "context")
    if is_subtest:
        return {}
    if report.skipped or hasattr(report, "wasxfail"):
        return {"status": "skipped"}
    return {"status": "passed"} if report.when == "call" else {}


def get_failure_message(report: Any) -> str:
    """Returns the exception of a failed report as `Type: text`."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)[:MAX_MESSAGE_LENGTH]
    is_missing_fixture = re.search(r"fixture '.*' not found", str(report.longrepr))
    return "FixtureLookupError" if is_missing_fixture else ""


def reset_verbosity(config: Any) -> None:
    """Undoes the option that names each test in the log, which only a run without this plugin needs."""
    with suppress(AttributeError):
        overrides = [entry for entry in config.option.override_ini or [] if entry.startswith("verbosity_test_cases=")]
        if overrides[-1:] == ["verbosity_test_cases=01"]:
            config._inicache["verbosity_test_cases"] = "auto"


def start_recorder(config: Any, mode: str) -> Recorder:
    """Registers a recorder, and hides takim's variables until the session ends so that nested runs are not counted."""
    recorder = Recorder(mode)
    saved = {name: os.environ[name] for name in (MODE_VARIABLE, "PYTEST_ADDOPTS") if name in os.environ}
    del os.environ[MODE_VARIABLE]
    owner_options = ADDED_OPTIONS.sub("", os.environ.pop("PYTEST_ADDOPTS", ""))
    if owner_options:
        os.environ["PYTEST_ADDOPTS"] = owner_options
    config.add_cleanup(lambda: os.environ.update(saved))
    config.add_cleanup(recorder.close)
    config.pluginmanager.register(recorder, "takim-recorder")
    return recorder


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Iterator[None]:
    recorder = None
    if os.environ.get(MODE_VARIABLE):
        with suppress(OSError):
            recorder = start_recorder(early_config, os.environ[MODE_VARIABLE])
    outcome: Any = yield
    if recorder and outcome.excinfo:
        recorder.write_record(event="load_error")
