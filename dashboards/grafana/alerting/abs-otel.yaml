# Written by `python -m dashboards.source`. Make changes in dashboards/source.
apiVersion: 1
groups:
- name: abs-otel
  folder: abs-otel
  interval: 30s
  rules:
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsNeverViolated
    annotations:
      summary: 'The agent broke a never rule. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: 'Open the newest failing conversation: the offending step is highlighted.'
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absneverviolated
    labels:
      severity: critical
      message: ''
    uid: AbsNeverViolated
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsNeverViolatedBySimilarity
    annotations:
      summary: 'The agent broke a never rule. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: The session was guessed from the user's words. Check first that it fits the conversation.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absneverviolatedbysimilarity
    labels:
      severity: warning
      message: ''
    uid: AbsNeverViolatedBySimilarity
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsGuardViolated
    annotations:
      summary: 'The agent broke a guard. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: 'Open the newest failing conversation: the offending step is highlighted.'
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absguardviolated
    labels:
      severity: critical
      message: ''
    uid: AbsGuardViolated
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsGuardViolatedBySimilarity
    annotations:
      summary: 'The agent broke a guard. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: The session was guessed from the user's words. Check first that it fits the conversation.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absguardviolatedbysimilarity
    labels:
      severity: warning
      message: ''
    uid: AbsGuardViolatedBySimilarity
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 15m
    noDataState: OK
    title: AbsFailureRateHigh
    annotations:
      summary: 'A guard fails in over 10% of the conversations that it applies to. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: Compare a few failing conversations, and ask what changed in the agent or in the session.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=fail
      runbook_url: docs/alerts.md#absfailureratehigh
    labels:
      severity: warning
      message: ''
    uid: AbsFailureRateHigh
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="inconclusive"}[1h])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])))
          > 0.5
          and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])) >= 20)
          * on (session, rule) group_left (message) topk by (session, rule) (1, group by (session, rule, message) (abs_rule_info))
          or on (session, rule)
          ((sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run", verdict="inconclusive"}[1h])) / sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])))
          > 0.5
          and sum by (session, rule) (increase(abs_verdicts_applied_total{matched_by!="run"}[1h])) >= 20)
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 15m
    noDataState: OK
    title: AbsInconclusiveShareHigh
    annotations:
      summary: 'A guard cannot decide over half of its conversations. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: It may be missing violations. Each inconclusive verdict gives its reason.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}&verdict=inconclusive
      runbook_url: docs/alerts.md#absinconclusivesharehigh
    labels:
      severity: warning
      message: ''
    uid: AbsInconclusiveShareHigh
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum(increase(abs_conversations_closed_total{matched="false"}[1h])) / sum(increase(abs_conversations_closed_total[1h])))
          > 0.5
          and sum(increase(abs_conversations_closed_total[1h])) >= 20
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 15m
    noDataState: OK
    title: AbsUnmatchedShareHigh
    annotations:
      summary: Over half of all conversations match no session
      description: No guard checks them. Look for a binding that no longer holds, or a request without a session.
      conversations_url: http://localhost:9464/conversations?verdict=unmatched
      runbook_url: docs/alerts.md#absunmatchedsharehigh
    labels:
      severity: warning
    uid: AbsUnmatchedShareHigh
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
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
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 1h
    noDataState: OK
    title: AbsGuardTargetNeverSeen
    annotations:
      summary: 'A guard names a target that no span has shown. {{ $labels.session }}: {{ $labels.rule }}{{ with $labels.message }}. {{ . }}{{ end }}'
      description: If the agent knows the target by another name, this guard checks nothing. Run abs-otel doctor.
      conversations_url: http://localhost:9464/conversations?session={{ $labels.session | urlquery }}&rule={{ $labels.rule | urlquery }}
      runbook_url: docs/alerts.md#absguardtargetneverseen
    labels:
      severity: warning
      message: ''
    uid: AbsGuardTargetNeverSeen
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum(increase(abs_records_received_total{signal="traces"}[15m])))
          == 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 15m
    noDataState: OK
    title: AbsNoSpans
    annotations:
      summary: No spans are reaching abs-otel
      description: The guards are silent because they see nothing. Check the agent's exporter and the Collector.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absnospans
    labels:
      severity: warning
    uid: AbsNoSpans
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum by (reason) (increase(abs_requests_rejected_total{reason!~"overloaded|store"}[15m])))
          > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsRequestsRejected
    annotations:
      summary: 'abs-otel rejects telemetry: {{ $labels.reason }}'
      description: Senders do not retry these requests, so their spans are never checked.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrequestsrejected
    labels:
      severity: warning
    uid: AbsRequestsRejected
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum by (reason) (increase(abs_requests_rejected_total{reason=~"overloaded|store"}[5m])))
          > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 10m
    noDataState: OK
    title: AbsRequestsDeferred
    annotations:
      summary: 'abs-otel keeps asking senders to retry: {{ $labels.reason }}'
      description: A sender without a queue on disk gives up and loses spans. Check the monitor's CPU and disk.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrequestsdeferred
    labels:
      severity: warning
    uid: AbsRequestsDeferred
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum(increase(abs_records_rejected_total[15m]))
          + sum(increase(abs_records_unreadable_total[15m]))
          + sum(increase(abs_records_set_aside_total[15m])))
          > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsRecordsUnread
    annotations:
      summary: abs-otel could not read some spans or log records
      description: Their conversations may be inconclusive or missing. Run abs-otel doctor on the data directory.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absrecordsunread
    labels:
      severity: warning
    uid: AbsRecordsUnread
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum(increase(abs_traces_unread_total[1h]))
          + sum(increase(abs_conversation_gaps_total{kind="unread"}[1h])))
          > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsAgentTelemetryUnread
    annotations:
      summary: An agent's telemetry has calls or messages that abs-otel cannot read
      description: Its guards are inconclusive or do not run. Run abs-otel doctor, which names the attributes.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absagenttelemetryunread
    labels:
      severity: warning
    uid: AbsAgentTelemetryUnread
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (sum(increase(abs_conversations_sharing_id_total[1h])))
          > 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsConversationIdShared
    annotations:
      summary: Several users share one conversation ID
      description: Only bans are decided there. Have the app send an ID of its own for each conversation.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absconversationidshared
    labels:
      severity: warning
    uid: AbsConversationIdShared
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (max(abs_store_size_bytes / abs_store_limit_bytes) or vector(0))
          > 0.8
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsStoreNearlyFull
    annotations:
      summary: The store of abs-otel is near its size limit
      description: Past it, conversations go before their age. Give it more room, or lower monitor.retention.age.
      conversations_url: http://localhost:9464/
      runbook_url: docs/alerts.md#absstorenearlyfull
    labels:
      severity: warning
    uid: AbsStoreNearlyFull
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (max(abs_kafka_last_loss_timestamp_seconds) or vector(0))
          > 0 > time() - 3600
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 0s
    noDataState: OK
    title: AbsKafkaRecordsLost
    annotations:
      summary: Kafka deleted records before a worker read them
      description: Conversations of that time are inconclusive. Raise the topics' retention, or add workers.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#abskafkarecordslost
    labels:
      severity: warning
    uid: AbsKafkaRecordsLost
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (max(abs_backlog_seconds))
          > 60
          or sum(abs_kafka_lag_records) > 100000
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 10m
    noDataState: OK
    title: AbsBacklog
    annotations:
      summary: abs-otel is falling behind
      description: Verdicts, and so alerts, come late. Give the monitor more CPU, or add workers.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absbacklog
    labels:
      severity: warning
    uid: AbsBacklog
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (min(abs_reload_success))
          == 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 5m
    noDataState: OK
    title: AbsReloadFailed
    annotations:
      summary: abs-otel could not load the changed sessions or config
      description: The old set is still running, but a restart would fail. Run abs-otel validate.
      conversations_url: http://localhost:9464/
      runbook_url: docs/alerts.md#absreloadfailed
    labels:
      severity: warning
    uid: AbsReloadFailed
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (count(abs_sessions_loaded) or vector(0))
          == 0
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 5m
    noDataState: OK
    title: AbsMonitorDown
    annotations:
      summary: abs-otel is down
      description: Prometheus can scrape no monitor and no worker, so no violation can raise an alert.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absmonitordown
    labels:
      severity: critical
    uid: AbsMonitorDown
  - condition: B
    data:
    - datasourceUid: abs-otel-prometheus
      model:
        expr: |-
          (up and on (job, instance) max_over_time(abs_build_info[1d]))
          == 0
          and on () count(abs_sessions_loaded)
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Error
    for: 5m
    noDataState: OK
    title: AbsInstanceDown
    annotations:
      summary: 'An instance of abs-otel is down: {{ $labels.instance }}'
      description: Others are up. Workers take over its partitions; a separate monitor's stream goes unchecked.
      conversations_url: http://localhost:9464/conversations
      runbook_url: docs/alerts.md#absinstancedown
    labels:
      severity: warning
    uid: AbsInstanceDown
