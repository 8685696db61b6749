# Written by `python -m dashboards.source`. Make changes in dashboards/source.
groups:
- name: abs-otel
  rules:
  - alert: AbsNeverViolated
    expr: |-
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[15m])))
      > time() - 15 * 60
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[6h] offset 15m)))
      > time() - 6 * 3600
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[15m])))
      > time() - 15 * 60
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by=~"attribute|binding"}[6h] offset 15m)))
      > time() - 6 * 3600
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
    for: 0s
    labels:
      severity: critical
      message: ''
    annotations:
      summary: 'The agent broke a never rule. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: 'Open the newest failing conversation: the offending step is highlighted.'
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absneverviolated
  - alert: AbsNeverViolatedBySimilarity
    expr: |-
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[15m])))
      > time() - 15 * 60
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[6h] offset 15m)))
      > time() - 6 * 3600
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[15m])))
      > time() - 15 * 60
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type="never", matched_by="similarity"}[6h] offset 15m)))
      > time() - 6 * 3600
      unless on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
    for: 0s
    labels:
      severity: warning
      message: ''
    annotations:
      summary: 'The agent broke a never rule. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: The session was guessed from the user's words. Check first that it fits the conversation.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absneverviolatedbysimilarity
  - alert: AbsGuardViolated
    expr: |-
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[15m])))
      > time() - 15 * 60
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[6h] offset 15m)))
      > time() - 6 * 3600
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[15m])))
      > time() - 15 * 60
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by=~"attribute|binding"}[6h] offset 15m)))
      > time() - 6 * 3600
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
    for: 0s
    labels:
      severity: critical
      message: ''
    annotations:
      summary: 'The agent broke a guard. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: 'Open the newest failing conversation: the offending step is highlighted.'
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absguardviolated
  - alert: AbsGuardViolatedBySimilarity
    expr: |-
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[15m])))
      > time() - 15 * 60
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[6h] offset 15m)))
      > time() - 6 * 3600
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[15m])))
      > time() - 15 * 60
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])
      or
      (max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[15m]))
      > max by (session, rule) (max_over_time(abs_last_failure_timestamp_seconds{type!="never", matched_by="similarity"}[6h] offset 15m)))
      > time() - 6 * 3600
      and on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m]))
    for: 0s
    labels:
      severity: warning
      message: ''
    annotations:
      summary: 'The agent broke a guard. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: The session was guessed from the user's words. Check first that it fits the conversation.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absguardviolatedbysimilarity
  - alert: AbsFailureRateHigh
    expr: |-
      ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="fail"}[30m])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict=~"pass|fail"}[30m])))
      > 0.1
      and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="fail"}[30m])) >= 5
      and on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="fail"}[30m])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict=~"pass|fail"}[30m])))
      > 0.1
      and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="fail"}[30m])) >= 5
      and on (session, rule) (max_over_time(abs_rule_info{severity="warn"}[15m]) unless on (session, rule) max_over_time(abs_rule_info{severity="page"}[15m])))
    for: 15m
    labels:
      severity: warning
      message: ''
    annotations:
      summary: 'A guard fails in over 10% of the conversations that it applies to. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: Compare a few failing conversations, and ask what changed in the agent or in the session.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absfailureratehigh
  - alert: AbsInconclusiveShareHigh
    expr: |-
      ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="inconclusive"}[1h])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])))
      > 0.5
      and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])) >= 20)
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="inconclusive"}[1h])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])))
      > 0.5
      and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])) >= 20)
    for: 15m
    labels:
      severity: warning
      message: ''
    annotations:
      summary: 'A guard cannot decide over half of its conversations. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: It may be missing violations. Each inconclusive verdict gives its reason.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=inconclusive
      runbook_url: docs/alerts.md#absinconclusivesharehigh
  - alert: AbsUnmatchedShareHigh
    expr: |-
      (sum(increase(abs_conversations_closed_total{matched="false"}[1h])) / sum(increase(abs_conversations_closed_total[1h])))
      > 0.5
      and sum(increase(abs_conversations_closed_total[1h])) >= 20
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Over half of all conversations match no session
      description: No guard checks them. Look for a binding that no longer holds, or a request without a session.
      conversations_url: http://localhost:9464/conversations?verdict=unmatched
      runbook_url: docs/alerts.md#absunmatchedsharehigh
  - alert: AbsGuardTargetNeverSeen
    expr: |-
      ((max by (session, rule) (abs_rule_target_seen))
      == 0
      unless max by (session, rule) (max_over_time(abs_rule_target_seen[6h])) == 1
      unless on () sum(increase(abs_records_received_total{signal="traces"}[6h])) == 0)
      * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
      or on (session, rule)
      ((max by (session, rule) (abs_rule_target_seen))
      == 0
      unless max by (session, rule) (max_over_time(abs_rule_target_seen[6h])) == 1
      unless on () sum(increase(abs_records_received_total{signal="traces"}[6h])) == 0)
    for: 1h
    labels:
      severity: warning
      message: ''
    annotations:
      summary: 'A guard names a target that no span has shown. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: If the agent knows the target by another name, this guard checks nothing. Run abs-otel doctor.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}
      runbook_url: docs/alerts.md#absguardtargetneverseen
  - alert: AbsNoSpans
    expr: |-
      (sum(increase(abs_records_received_total{signal="traces"}[15m])))
      == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: No spans are reaching abs-otel
      description: The guards are silent because they see nothing. Check the agent's exporter and the Collector.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absnospans
  - alert: AbsRequestsRejected
    expr: |-
      (sum by (reason) (increase(abs_requests_rejected_total{reason!~"overloaded|store"}[15m])))
      > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: 'abs-otel rejects telemetry: {{ $labels.reason }}'
      description: Senders do not retry these requests, so their spans are never checked.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrequestsrejected
  - alert: AbsRequestsDeferred
    expr: |-
      (sum by (reason) (increase(abs_requests_rejected_total{reason=~"overloaded|store"}[5m])))
      > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: 'abs-otel keeps asking senders to retry: {{ $labels.reason }}'
      description: A sender without a queue on disk gives up and loses spans. Check the monitor's CPU and disk.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrequestsdeferred
  - alert: AbsRecordsUnread
    expr: |-
      (sum(increase(abs_records_rejected_total[15m]))
      + sum(increase(abs_records_unreadable_total[15m]))
      + sum(increase(abs_records_set_aside_total[15m])))
      > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: abs-otel could not read some spans or log records
      description: Their conversations may be inconclusive or missing. Run abs-otel doctor on the data directory.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrecordsunread
  - alert: AbsAgentTelemetryUnread
    expr: |-
      (sum(increase(abs_traces_unread_total[1h]))
      + sum(increase(abs_conversation_gaps_total{kind="unread"}[1h])))
      > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: An agent's telemetry has calls or messages that abs-otel cannot read
      description: Its guards are inconclusive or do not run. Run abs-otel doctor, which names the attributes.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absagenttelemetryunread
  - alert: AbsConversationIdShared
    expr: |-
      (sum(increase(abs_conversations_sharing_id_total[1h])))
      > 0
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Several users share one conversation ID
      description: Only bans are decided there. Have the app send an ID of its own for each conversation.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absconversationidshared
  - alert: AbsStoreNearlyFull
    expr: |-
      (max(abs_store_size_bytes / abs_store_limit_bytes) or vector(0))
      > 0.8
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: The store of abs-otel is near its size limit
      description: Past it, conversations go before their age. Give it more room, or lower monitor.retention.age.
      conversations_url: http://localhost:9464/
      runbook_url: docs/alerts.md#absstorenearlyfull
  - alert: AbsKafkaRecordsLost
    expr: |-
      (max(abs_kafka_last_loss_timestamp_seconds) or vector(0))
      > 0 > time() - 3600
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Kafka deleted records before a worker read them
      description: Conversations of that time are inconclusive. Raise the topics' retention, or add workers.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#abskafkarecordslost
  - alert: AbsBacklog
    expr: |-
      (max(abs_backlog_seconds))
      > 60
      or sum(abs_kafka_lag_records) > 100000
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: abs-otel is falling behind
      description: Verdicts, and so alerts, come late. Give the monitor more CPU, or add workers.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absbacklog
  - alert: AbsReloadFailed
    expr: |-
      (min(abs_reload_success))
      == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: abs-otel could not load the changed sessions or config
      description: The old set is still running, but a restart would fail. Run abs-otel validate.
      conversations_url: http://localhost:9464/
      runbook_url: docs/alerts.md#absreloadfailed
  - alert: AbsMonitorDown
    expr: |-
      (count(abs_sessions_loaded) or vector(0))
      == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: abs-otel is down
      description: Prometheus can scrape no monitor and no worker, so no violation can raise an alert.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absmonitordown
  - alert: AbsInstanceDown
    expr: |-
      (up and on (job, instance) max_over_time(abs_build_info[1d]))
      == 0
      and on () count(abs_sessions_loaded)
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: 'An instance of abs-otel is down: {{ $labels.instance }}'
      description: Others are up. Workers take over its partitions; a separate monitor's stream goes unchecked.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absinstancedown
