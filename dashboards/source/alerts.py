"""The alerts, in a form that is neither Prometheus's nor Grafana's."""

from dataclasses import dataclass
from typing import Literal

from dashboards.source.queries import (
    BY_GUARD,
    FAILED,
    closed,
    described,
    failure_rate,
    inconclusive_share,
    last_failure,
    unmatched_share,
    verdicts,
    with_severity,
)
from dashboards.source.site import Site

Severity = Literal["critical", "warning"]


@dataclass(frozen=True)
class Alert:
    """Texts are Go templates that read only $labels: $value means something else in Grafana."""

    name: str
    severity: Severity
    measure: str  # has a value whether or not anything is wrong
    condition: str
    lasting: str
    summary: str
    description: str
    page: str = "/conversations"

    @property
    def labels(self) -> dict[str, str]:
        """An empty value drops the sentence once the texts have read it, so rewording it starts no second alert."""
        return {"severity": self.severity} | ({"message": ""} if GUARD in self.summary else {})

    def query(self, site: Site) -> str:
        query = f"({self.measure})\n{self.condition}"
        return site.scoped(described(query, "message") if GUARD in self.summary else query)

    def annotations(self, site: Site) -> dict[str, str]:
        return {
            "summary": self.summary,
            "description": self.description,
            "conversations_url": site.link(self.page),
            "runbook_url": f"{site.runbook_url}#{self.name.lower()}",
        }


GUARD = "{{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}"
# No time filter: the link has to show the evidence however late it is followed.
CONVERSATIONS = "/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}"
FAILURES = CONVERSATIONS + "&verdict=fail"
PAGES = with_severity("page")
WARNS = f"({with_severity('warn')} unless {BY_GUARD} {PAGES})"


def _violations(name: str, kind: str, severe: str, summary: str) -> list[Alert]:
    """They fire for 15 minutes after a failure, or after Prometheus first learns of one. A guess never pages.

    The second case is a monitor that judged a failure, died before the next scrape and stayed down. It is limited to
    failures within the hours looked back on, because of an older one we cannot tell whether it has fired before.
    """

    def alert(name: str, severity: Severity, matched_by: str, description: str) -> Alert:
        latest, known = last_failure("15m", kind, matched_by), last_failure("6h", kind, matched_by, offset="15m")
        recent = f"> time() - 15 * 60\n{severe}\nor\n({latest}\n> {known})\n> time() - 6 * 3600\n{severe}"
        return Alert(name, severity, latest, recent, "0s", f"{summary} {GUARD}", description, FAILURES)

    certain = "Open the newest failing conversation: the offending step is highlighted."
    guessed = "The session was guessed from the user's words. Check first that it fits the conversation."
    return [
        alert(name, "critical", 'matched_by=~"attribute|binding"', certain),
        alert(f"{name}BySimilarity", "warning", 'matched_by="similarity"', guessed),
    ]


ALERTS = [
    # A ban pages unless it is known not to, so also where abs_rule_info is not collected.
    *_violations("AbsNeverViolated", 'type="never"', f"unless {BY_GUARD} {WARNS}", "The agent broke a never rule."),
    *_violations("AbsGuardViolated", 'type!="never"', f"and {BY_GUARD} {PAGES}", "The agent broke a guard."),
    Alert(
        "AbsFailureRateHigh",
        "warning",
        failure_rate("30m"),
        f"> 0.1\nand {verdicts('30m', FAILED)} >= 5\nand {BY_GUARD} {WARNS}",
        # Longer than the idle timeout: failures can count at once and passes only at close, so new traffic looks bad.
        lasting="15m",
        summary=f"A guard fails in over 10% of the conversations that it applies to. {GUARD}",
        description="Compare a few failing conversations, and ask what changed in the agent or in the session.",
        page=FAILURES,
    ),
    Alert(
        "AbsInconclusiveShareHigh",
        "warning",
        inconclusive_share("1h"),
        f"> 0.5\nand {verdicts('1h')} >= 20",
        lasting="15m",
        summary=f"A guard cannot decide over half of its conversations. {GUARD}",
        description="It may be missing violations. Each inconclusive verdict gives its reason.",
        page=CONVERSATIONS + "&verdict=inconclusive",
    ),
    Alert(
        "AbsUnmatchedShareHigh",
        "warning",
        unmatched_share("1h"),
        f"> 0.5\nand {closed('1h')} >= 20",
        lasting="15m",
        summary="Over half of all conversations match no session",
        description="No guard checks them. Look for a binding that no longer holds, or a request without a session.",
        page="/conversations?verdict=unmatched",
    ),
    Alert(
        "AbsGuardTargetNeverSeen",
        "warning",
        "max by (session, rule) (abs_rule_target_seen)",
        # A new worker has seen nothing yet, and without spans no target can be seen.
        "== 0\nunless max by (session, rule) (max_over_time(abs_rule_target_seen[6h])) == 1\n"
        'unless on () sum(increase(abs_records_received_total{signal="traces"}[6h])) == 0',
        lasting="1h",
        summary=f"A guard names a target that no span has shown. {GUARD}",
        description="If the agent knows the target by another name, this guard checks nothing. Run abs-otel doctor.",
        page=CONVERSATIONS,
    ),
    Alert(
        "AbsNoSpans",
        "warning",
        'sum(increase(abs_records_received_total{signal="traces"}[15m]))',
        "== 0",
        lasting="15m",
        summary="No spans are reaching abs-otel",
        description="The guards are silent because they see nothing. Check the agent's exporter and the Collector.",
    ),
    Alert(
        "AbsRequestsRejected",
        "warning",
        'sum by (reason) (increase(abs_requests_rejected_total{reason!~"overloaded|store"}[15m]))',
        "> 0",
        lasting="0s",
        summary="abs-otel rejects telemetry: {{ $labels.reason }}",
        description="Senders do not retry these requests, so their spans are never checked.",
    ),
    Alert(
        "AbsRequestsDeferred",
        "warning",
        'sum by (reason) (increase(abs_requests_rejected_total{reason=~"overloaded|store"}[5m]))',
        "> 0",
        lasting="10m",
        summary="abs-otel keeps asking senders to retry: {{ $labels.reason }}",
        description="A sender without a queue on disk gives up and loses spans. Check the monitor's CPU and disk.",
    ),
    Alert(
        "AbsRecordsUnread",
        "warning",
        "sum(increase(abs_records_rejected_total[15m]))\n+ sum(increase(abs_records_unreadable_total[15m]))\n"
        "+ sum(increase(abs_records_set_aside_total[15m]))",
        "> 0",
        lasting="0s",
        summary="abs-otel could not read some spans or log records",
        description="Their conversations may be inconclusive or missing. Run abs-otel doctor on the data directory.",
    ),
    Alert(
        "AbsAgentTelemetryUnread",
        "warning",
        'sum(increase(abs_traces_unread_total[1h]))\n+ sum(increase(abs_conversation_gaps_total{kind="unread"}[1h]))',
        "> 0",
        lasting="0s",
        summary="An agent's telemetry has calls or messages that abs-otel cannot read",
        description="Its guards are inconclusive or do not run. Run abs-otel doctor, which names the attributes.",
    ),
    Alert(
        "AbsConversationIdShared",
        "warning",
        "sum(increase(abs_conversations_sharing_id_total[1h]))",
        "> 0",
        lasting="0s",
        summary="Several users share one conversation ID",
        description="Only bans are decided there. Have the app send an ID of its own for each conversation.",
    ),
    Alert(
        "AbsStoreNearlyFull",
        "warning",
        "max(abs_store_size_bytes / abs_store_limit_bytes) or vector(0)",
        "> 0.8",
        lasting="0s",
        summary="The store of abs-otel is near its size limit",
        description="Past it, conversations go before their age. Give it more room, or lower monitor.retention.age.",
        page="/",
    ),
    Alert(
        "AbsKafkaRecordsLost",
        "warning",
        "max(abs_kafka_last_loss_timestamp_seconds) or vector(0)",
        "> 0 > time() - 3600",
        lasting="0s",
        summary="Kafka deleted records before a worker read them",
        description="Conversations of that time are inconclusive. Raise the topics' retention, or add workers.",
    ),
    Alert(
        "AbsBacklog",
        "warning",
        "max(abs_backlog_seconds)",
        "> 60\nor sum(abs_kafka_lag_records) > 100000",
        lasting="10m",
        summary="abs-otel is falling behind",
        description="Verdicts, and so alerts, come late. Give the monitor more CPU, or add workers.",
    ),
    Alert(
        "AbsReloadFailed",
        "warning",
        "min(abs_reload_success)",
        "== 0",
        lasting="5m",
        summary="abs-otel could not load the changed sessions or config",
        description="The old set is still running, but a restart would fail. Run abs-otel validate.",
        page="/",
    ),
    Alert(
        "AbsMonitorDown",
        "critical",
        # Unlike `up`, this needs no job name, and holds when the target has left service discovery.
        # Only instances that judge have this metric: a web view that follows Kafka does not.
        "count(abs_sessions_loaded) or vector(0)",
        "== 0",
        lasting="5m",
        summary="abs-otel is down",
        description="Prometheus can scrape no monitor and no worker, so no violation can raise an alert.",
    ),
    Alert(
        "AbsInstanceDown",
        "warning",
        "up and on (job, instance) max_over_time(abs_build_info[1d])",
        "== 0\nand on () count(abs_sessions_loaded)",
        lasting="5m",
        summary="An instance of abs-otel is down: {{ $labels.instance }}",
        description="Others are up. Workers take over its partitions; a separate monitor's stream goes unchecked.",
    ),
]
