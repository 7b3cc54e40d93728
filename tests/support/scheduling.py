"""A pytest plugin that decides which tests `--quick` runs, and how a whole run is divided among processes."""

import gc

import pytest

# Each process starts servers of its own. Three keep two cores busy, since many tests mostly wait.
_PROCESSES = 3
# A file is a group, except for the tests of the deployments `live` and `site`, and files with only their own servers.
_LIVE, _SITE, _OWN_SERVERS = "live", "site", "own servers"
# The longest groups and folders go first, so that the short tests fill the gaps at the end.
_ORDER = [_OWN_SERVERS, _LIVE, _SITE, "pipeline", "operations", "api", "release", "stores"]
# A test that needs a server gets it through one of these fixtures. `supervisor` runs the servers that tests share.
_SERVER_FIXTURES = {"supervisor", "kafka_program", "launch"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no server and are not marked slow")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """`run.py test` passes `-n auto`. Only a whole run repays the start of more processes and their servers."""
    options = config.option
    is_part = config.args_source is pytest.Config.ArgsSource.ARGS or options.keyword or options.markexpr
    is_part = is_part or options.quick or getattr(options, "lf", False)
    return 0 if is_part or options.capture == "no" else _PROCESSES


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection imports lives until the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)
    if hasattr(config, "workerinput"):
        groups = _groups(items)
        for item, group in groups.items():
            item.add_marker(pytest.mark.xdist_group(group))
        items.sort(key=lambda item: _place(item, groups[item]))


def _is_quick(item):
    markers = {marker.name for marker in item.iter_markers()}
    return not (_SERVER_FIXTURES & set(item.fixturenames) or "slow" in markers)


def _groups(items):
    """One process runs all the tests of a group in their order, so the fixtures that they share are made once."""
    sharing = {item.path for item in items if "supervisor" in item.fixturenames}
    on_their_own = {item.path for item in items if _SERVER_FIXTURES & set(item.fixturenames)} - sharing

    def group(item):
        if shared := {_LIVE, _SITE}.intersection(item.fixturenames):
            return shared.pop()
        return _OWN_SERVERS if item.path in on_their_own else item.nodeid.partition("::")[0]

    return {item: group(item) for item in items}


def _place(item, group):
    name = group if group in _ORDER else item.path.parent.name
    return _ORDER.index(name) if name in _ORDER else len(_ORDER)
