"""A run: many cases against one agent."""

import json
import logging
import time
from contextlib import ExitStack, closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from secrets import token_hex
from typing import TextIO

import msgspec

from abs_otel import json_text
from abs_otel.errors import InputError
from abs_otel.judges import Judges
from abs_otel.rules import Answer, Question
from abs_otel.rules.scripted import ScriptedPolicy, ScriptedSession
from abs_otel.runner.agent_traces import open_traces
from abs_otel.runner.auth import Auth
from abs_otel.runner.cases import Case
from abs_otel.runner.endpoint import Clients, Endpoint
from abs_otel.runner.messages import RunError
from abs_otel.runner.player import Player
from abs_otel.runner.protocols.protocol_names import find_protocol
from abs_otel.runner.reports.run_report import Report, Result, pass_rates
from abs_otel.runner.run_log import Log, open_log
from abs_otel.runner.run_options import RunOptions
from abs_otel.runner.session_result import conclude
from abs_otel.secrets import shown_url
from abs_otel.spec import Config, Session
from abs_otel.spec.sessions import with_policies, with_run_settings
from abs_otel.spec.settings import RedactSettings
from abs_otel.urls import check_url


class Runner:
    def __init__(
        self,
        options: RunOptions,
        config: Config,
        sessions: list[Session],
        judges: Judges,
        progress: TextIO | None,
        stack: ExitStack,
    ) -> None:
        """What it opens (receivers, connections, the log file and the demo agent) is closed with `stack`."""
        if not options.agent:
            raise InputError(
                "No agent to run against: give --agent URL, ABS_AGENT_URL, or agent.url in abs.config.yaml."
            )
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs URLs, and Gemini's hold the key
        self.id, self.mock_judge = f"r_{token_hex(6)}", False
        self.options, self.settings, self.judges = options, with_run_settings(config.monitor, sessions), judges
        if not options.monitor:  # nothing else redacts what a run sees
            self.settings = self.settings.model_copy(update={"redact": RedactSettings()})
        self._policies: dict[tuple[Path, str], ScriptedPolicy] = {}
        log = open_log(options, judges.secrets, progress, stack)
        self.auth = Auth(options, log.secrets)
        self.traces = open_traces(options, with_policies(self.settings, sessions), log.secrets, stack)
        self.url = options.agent.strip()
        if self.url == "demo":
            from abs_otel.demo.agent import serving

            self.url = stack.enter_context(serving(self.traces.endpoint if self.traces else None))
        log.secrets.add_url(check_url(self.url, "--agent", "http://localhost:8080/chat"))
        self.log = log.within(run_id=self.id, agent=shown_url(self.url), agent_format=options.agent_format)
        self.protocol = find_protocol(options.agent_format)
        self.clients = stack.enter_context(closing(Clients()))
        for problem in config.warnings:
            self.log.warn(str(problem))

    def run(self, cases: list[Case]) -> Report:
        """Every case is checked before the first is played, so that a typo in the last row costs no requests."""
        scripts = [self.compile(case) for case in cases]
        self.log.event("info", "run.start", f"Playing against {shown_url(self.url)}", rows_total=len(cases))
        done: dict[int, Result] = {}
        # Unlike an executor's, this pool's threads do not hold the process after Ctrl-C.
        with ThreadPool(min(self.options.parallel, len(cases))) as pool:
            for index, result in pool.imap_unordered(lambda n: (n, self.play(cases[n], scripts[n])), range(len(cases))):
                done[index] = result
                line = f"[{len(done)}/{len(cases)}] {result.verdict:5} {result.title}"
                fields = {"passed": result.passed, "duration_ms": result.duration_ms}
                reason = result.nothing_checked or None
                self._log_of(cases[index]).event("info", "session.end", line, reason=reason, **fields)
        results = [done[index] for index in range(len(cases))]
        passed = sum(result.passed for result in results)
        self.log.event("info", "run.end", passed=passed == len(cases), rows_total=len(cases), rows_passed=passed)
        return Report(
            run_id=self.id,
            passed=passed == len(cases),
            rows_total=len(cases),
            rows_passed=passed,
            results=results,
            pass_rates=pass_rates(results) if cases[0].repeat else [],
            fail_on_inconclusive=self.options.fail_on_inconclusive,
            mock_judge=self.mock_judge,
        )

    def compile(self, case: Case) -> ScriptedSession:
        for policy in case.policies:
            if (policy.path, policy.name) not in self._policies:
                self._policies[policy.path, policy.name] = ScriptedPolicy(policy, self.settings, self._ask)
        try:
            return ScriptedSession(case.session, self.settings, case.bindings, ask=self._ask)
        except InputError as error:
            row = f" (row {case.row_index + 1})" if case.row else ""
            raise InputError(self.log.secrets.mask(f"{case.session.name}{row}: {error}")) from None

    def play(self, case: Case, script: ScriptedSession) -> Result:
        log, started, error = self._log_of(case), time.monotonic(), None
        log.event("info", "session.start")
        try:
            with self.clients.lend() as client:
                options, deadline = self.options, started + self.options.timeout
                endpoint = Endpoint(
                    self.url, options.agent_model, client, self.auth, log.secrets, deadline, options.agent_max_tokens
                )
                if self.traces:
                    endpoint.headers["baggage"] = f"session.id={self.id}-{token_hex(4)}"
                player = Player(case.session.name, script, self.protocol, endpoint, self.settings, self.traces, log)
                player.run_settings = case.session.run_settings
                player.play()
        except RunError as stopped:
            error = str(stopped)
            log.event("error", "agent.error", f"{case.session.name}: stopped by an error.", reason=error)
        policies = [self._policies[policy.path, policy.name] for policy in case.policies]
        result = conclude(case, policies, player, error, self.options)
        result.duration_ms = round((time.monotonic() - started) * 1000, 1)
        _log_details(result, log)
        masked = log.secrets.mask(msgspec.to_builtins(result, enc_hook=_plain_value))
        # Through JSON text, which drops the halves of surrogate pairs that UTF-8 cannot carry.
        return msgspec.convert(json_text.loads(json.dumps(masked)), Result)

    def _ask(self, question: Question) -> Answer:
        answer = self.judges.ask(question)
        if answer.mock:
            self.mock_judge = True
        return answer

    def _log_of(self, case: Case) -> Log:
        return self.log.within(session=case.session.name, row=case.row_index, row_vars=case.row, repeat=case.repeat)


def _plain_value(value: object) -> int | str:
    return int(value) if isinstance(value, int) else str(value)


def _log_details(result: Result, log: Log) -> None:
    for entry in result.trace:
        if not entry.unreached:
            event = "behavior.skipped" if entry.skipped else "behavior.match"
            log.event(
                "info", event, step=entry.step, matched=entry.matched, sent=entry.sent, reason=entry.reason or None
            )
    for place, e in result.evaluations():
        fields = {"type": e.type, "passed": e.passed, "inconclusive": e.inconclusive, "score": e.score, "code": e.code}
        fields |= {"policy": e.policy, "rule": e.rule} if e.policy else {}  # other rules' names may hold content
        log.event("info", "evaluation.result", place=place, reason=e.reason, mock=e.mock or None, **fields)
