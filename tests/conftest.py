import re

import pytest
from hypothesis import settings

# The same examples on every run, and no deadline, since a first call may compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--may-skip", metavar="REGEX", help="Fail each skipped test whose reason does not match.")


def _judged(report, config):
    allowed = config.getoption("may_skip")
    if allowed is not None and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not re.search(allowed, reason):
            report.outcome, report.longrepr = "failed", f"This must run here. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _judged((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _judged((yield), collector.config)
