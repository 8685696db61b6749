"""With `--abs-agent`, pytest collects `*.abs.yaml` files: a test for each session, row and repeat.

Every pytest run in the environment imports this module, so the runner is imported only once it is asked for.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from abs_otel.errors import InputError

if TYPE_CHECKING:
    from abs_otel.runner.cases import Case
    from abs_otel.runner.runner import Runner
    from abs_otel.spec import Session


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("abs-otel")
    group.addoption("--abs-agent", metavar="URL", help="Play *.abs.yaml files against this agent.")
    group.addoption("--abs-options", default="", metavar="FLAGS", help="More flags of `abs-otel run`, in one string.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("--abs-agent") == "":
        raise pytest.UsageError("abs-otel: --abs-agent is empty. Is the variable that holds the agent's URL set?")
    if config.getoption("--abs-agent"):
        config.pluginmanager.register(_Plugin(config), "abs-otel-sessions")


class _Plugin:
    def __init__(self, pytest_config: pytest.Config) -> None:
        import click

        from abs_otel.cli import run_command as run

        words = [".", "--agent", pytest_config.getoption("--abs-agent")]
        try:
            context = run.command.make_context("run", words + shlex.split(pytest_config.getoption("--abs-options")))
            self.options, self.config = run.configured(context)
        except (click.ClickException, InputError, ValueError) as error:
            message = error.format_message() if isinstance(error, click.ClickException) else error
            raise pytest.UsageError(f"abs-otel: {message}") from None
        for name in ("output", "pushgateway", "parallel", "session"):
            if context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
                raise pytest.UsageError(
                    f"abs-otel: --{name} is for `abs-otel run`; pytest runs and reports its own way."
                )
        self.collected: list[Session] = []
        # With `--pyargs` or a node's ID, an argument is no folder, and the file stands for itself.
        given = (Path(os.path.abspath(pytest_config.invocation_params.dir / word)) for word in pytest_config.args)
        self._folders = sorted(filter(Path.is_dir, given))
        self._policies: dict[Path, list[Session]] = {}
        self._flags, self._stack = context.params, ExitStack()
        pytest_config.add_cleanup(self._stack.close)

    @cached_property
    def runner(self) -> "Runner":
        from abs_otel.cli.judge_options import build_judges
        from abs_otel.runner.runner import Runner

        judges = build_judges(self._flags, self.config)
        return Runner(self.options, self.config, self.collected, judges, None, self._stack)

    def policies(self, file: Path) -> "list[Session]":
        """Those that `abs-otel run` would find, given the argument that brought this file in."""
        from abs_otel.runner.policy_files import policies_for

        path = next((folder for folder in self._folders if folder in file.parents), file)
        if path not in self._policies:
            self._policies[path] = policies_for(path, self.config)
        return self._policies[path]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if file_path.name.endswith((".abs.yaml", ".abs.yml", ".policy.yaml", ".policy.yml")):
            return _SessionFile.from_parent(parent, path=file_path)
        return None

    def pytest_collection_modifyitems(self) -> None:
        from abs_otel.runner.cases import require_rows, require_script

        if self.collected:
            try:
                require_script(self.collected, "What pytest collected")
                require_rows(self.collected, self.options, self.config)
            except InputError as error:
                raise pytest.UsageError(f"abs-otel: {error}") from None

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if "runner" in vars(self) and self.runner.mock_judge:
            terminalreporter.line("abs-otel: the mock judge was used; its scores say nothing about the agent.")


class InconclusiveWarning(UserWarning):
    """A session passed, but one of its rules could not be decided."""


class _SessionFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from abs_otel.runner.cases import load, plan
        from abs_otel.runner.policy_files import may_hold_policy

        if ".abs." not in self.path.name and not may_hold_policy(self.path):
            return
        plugin = _plugin(self.config)
        try:
            sessions = load(self.path, plugin.policies(self.path), plugin.options, plugin.config)
            cases = plan(sessions, plugin.options, plugin.config, lambda text: self.warn(UserWarning(text)))
        except InputError as error:
            raise self.CollectError(str(error)) from None
        plugin.collected += sessions
        for case in cases:
            which = [f"row{case.row_index + 1}"] * bool(case.row) + [f"repeat{case.repeat}"] * bool(case.repeat)
            name = case.session.name + (f"[{'-'.join(which)}]" if which else "")
            yield _SessionItem.from_parent(self, name=name, case=case)


class _SessionItem(pytest.Item):
    def __init__(self, *, case: "Case", **node: Any) -> None:
        super().__init__(**node)
        self._case = case

    def runtest(self) -> None:
        from abs_otel.reports.plain_text import plain

        try:
            runner = _plugin(self.config).runner
            result = runner.play(self._case, runner.compile(self._case))
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not result.passed:
            problems = result.problems(strict=runner.options.fail_on_inconclusive)
            pytest.fail("\n".join(map(plain, problems)), pytrace=False)
        for place, evaluation in result.evaluations():
            if evaluation.mock:
                self.user_properties.append(("mock_judge", f"{place}: {evaluation.type}"))
            if evaluation.inconclusive:
                self.warn(InconclusiveWarning(plain(f"{place}: {evaluation.rule}: {evaluation.note}")))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self._case.session.location.line - 1, 0), self.name


def _plugin(config: pytest.Config) -> _Plugin:
    plugin = config.pluginmanager.get_plugin("abs-otel-sessions")
    assert isinstance(plugin, _Plugin)
    return plugin
