"""The topics: their names, their making and checking, and their offsets."""

import logging
from collections.abc import Iterable

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ListOffsetsResultInfo, NewTopic, OffsetSpec

from abs_otel.errors import InputError
from abs_otel.kafka.brokers import Place, check_allowed
from abs_otel.kafka.topic_records import Limit, Role
from abs_otel.telemetry.otlp import Encoding

Topics = dict[Role, str]

SPANS, LOGS = "otlp_spans", "otlp_logs"
ENCODINGS: dict[str, Encoding] = {"otlp_proto": "protobuf", "otlp_json": "json"}  # by the Collector's names
DEFAULT_PARTITIONS = 12
_TIMEOUT = 5.0
_OWN: tuple[Role, ...] = ("observations", "state", "verdicts", "dead-letters")
_ALIGNED: tuple[Role, ...] = ("traces", "logs", "observations", "state")
_LARGEST = 65 << 20  # as in collector/kafka.yaml
# Then the most that hosted brokers allow, and last the brokers' own.
_SIZES = (_LARGEST, 20 << 20, 8 << 20, None)
# Only closed segments are compacted, and a shard's next owner reads all that is left. Hosted brokers may refuse these.
_QUICK_COMPACTION = {"segment.ms": "600000", "delete.retention.ms": "3600000"}
_REFUSED_SETTINGS = {KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST}

log = logging.getLogger(__name__)


def named(group: str, spans: str = SPANS, logs: str = LOGS) -> Topics:
    return {"traces": spans, "logs": logs, **{role: f"{group}.{role}" for role in _OWN}}


def prepare(
    admin: AdminClient, topics: Topics, partitions: int | None, replicas: int | None, uses_zstd: bool
) -> tuple[int, Limit]:
    """Creates the missing topics and checks all. Returns the number of shards, and the largest record to write."""
    if len(set(topics.values())) < len(topics):
        raise InputError("--spans-topic and --logs-topic must differ from each other and from the group's own topics")
    found = partition_counts(admin, topics.values())
    shards = next((found[topics[role]] for role in _ALIGNED if topics[role] in found), partitions or DEFAULT_PARTITIONS)
    if partitions and partitions != shards:
        raise InputError(f"--partitions is {partitions}, but the topics have {shards}; leave the flag out")
    check_aligned(admin, topics, shards)
    # One by one, so that of two workers that start with different --partitions, the second stops.
    for role, name in topics.items():
        if name not in found:
            _create(admin, topics, role, shards, replicas or -1)
    configs = configs_of(admin, topics.values())
    for role, name in topics.items():
        policy, wanted = configs[name]["cleanup.policy"], "compact" if role == "state" else "delete"
        if policy != wanted:
            raise InputError(f"the topic {name} has cleanup.policy={policy}, which loses records; set it to {wanted}")
    sizes = {role: int(configs[name]["max.message.bytes"]) for role, name in topics.items()}
    if (size := min(sizes["traces"], sizes["logs"])) < _LARGEST:
        log.warning(
            "The span and log topics take records of up to %d bytes. Give the Collectors KAFKA_MAX_MESSAGE_BYTES=%d, "
            "or the brokers may refuse whole batches of theirs",
            *(size, size),
        )
    kept_as_sent = all(configs[topics[role]].get("compression.type") in ("producer", "zstd") for role in _OWN)
    return shards, Limit(min(sizes[role] for role in _OWN), uses_zstd and kept_as_sent)


def partition_counts(admin: AdminClient, names: Iterable[str]) -> dict[str, int]:
    """Of those that exist. Asking for one by name could make the broker create it with its own defaults."""
    known = admin.list_topics(timeout=_TIMEOUT).topics
    return {name: len(known[name].partitions) for name in names if name in known and not known[name].error}


def topic_id(admin: AdminClient, name: str) -> bytes:
    """The random ID that the brokers gave it, or empty where they give none."""
    (answer,) = admin.describe_topics(TopicCollection([name]), request_timeout=_TIMEOUT).values()
    id = answer.result().topic_id
    return str(id).encode() if id.get_most_significant_bits() else b""


def check_aligned(admin: AdminClient, topics: Topics, shards: int) -> None:
    counts = partition_counts(admin, [topics[role] for role in _ALIGNED])
    if set(counts.values()) - {shards}:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(
            f"the topics need the same number of partitions, but {listed}. Give the span and log topics the same "
            "number; if that changes it, start again under another --group"
        )


def ends(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    """Open transactions count: what is in them has been written, and may yet be committed."""
    return offsets(admin, places, OffsetSpec.latest())


def starts(admin: AdminClient, places: Iterable[Place]) -> dict[Place, int]:
    return offsets(admin, places, OffsetSpec.earliest())


def oldest(admin: AdminClient, place: Place) -> int | None:
    """When the oldest record that a partition still holds was written, in nanoseconds since the epoch."""
    found = _look_up(admin, [place], OffsetSpec.for_timestamp(0))[place]
    return found.timestamp * 10**6 if found.offset >= 0 and found.timestamp > 0 else None


def offsets(admin: AdminClient, places: Iterable[Place], which: OffsetSpec) -> dict[Place, int]:
    return {place: found.offset for place, found in _look_up(admin, places, which).items()}


def _look_up(admin: AdminClient, places: Iterable[Place], which: OffsetSpec) -> dict[Place, ListOffsetsResultInfo]:
    asked = {TopicPartition(*place): which for place in places}
    try:
        return _list_offsets(admin, asked)
    except KafkaException:
        # After a change of leader, the client goes on asking the old one until it is made to look again.
        admin.list_topics(timeout=_TIMEOUT)
        return _list_offsets(admin, asked)


def _list_offsets(admin: AdminClient, asked: dict[TopicPartition, OffsetSpec]) -> dict[Place, ListOffsetsResultInfo]:
    answers = admin.list_offsets(asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=_TIMEOUT)
    return {(each.topic, each.partition): answer.result() for each, answer in answers.items()}


def _settings(role: Role) -> list[dict[str, str]]:
    """To create a topic with, the best first."""
    sizes = [{"max.message.bytes": str(size)} if size else {} for size in _SIZES]
    if role != "state":
        return sizes
    return [{"cleanup.policy": "compact"} | size | tuning for size in sizes for tuning in (_QUICK_COMPACTION, {})]


def _create(admin: AdminClient, topics: Topics, role: Role, partitions: int, replicas: int) -> None:
    name, choices = topics[role], _settings(role)
    for settings in choices:
        try:
            topic = NewTopic(name, partitions, replicas, config=settings)
            admin.create_topics([topic], request_timeout=6 * _TIMEOUT)[name].result()
            log.info("Created the topic %s with %d partitions", name, partitions)
            return
        except KafkaException as error:
            cause = error.args[0]
            if cause.code() == KafkaError.TOPIC_ALREADY_EXISTS:
                check_aligned(admin, topics, partitions)
                return
            if cause.code() < 0 or cause.code() == KafkaError.REQUEST_TIMED_OUT:
                raise
            if cause.code() not in _REFUSED_SETTINGS:
                break
    wanted = " ".join(f"{key}={value}" for key, value in choices[0].items())
    raise InputError(
        f"cannot create the topic {name}: {cause.str()} "
        f"Have it created with {partitions} partitions and, as far as the brokers allow, {wanted}"
    )


def configs_of(admin: AdminClient, names: Iterable[str]) -> dict[str, dict[str, str]]:
    answers = admin.describe_configs([ConfigResource("topic", n) for n in names], request_timeout=_TIMEOUT)
    try:
        return {
            each.name: {name: entry.value for name, entry in answer.result().items()}
            for each, answer in answers.items()
        }
    except KafkaException as error:
        check_allowed(error.args[0])
        raise
