# Prometheus alert rules for Sluice; see docs/monitoring.md. They expect a scrape job named "sluice".
groups:
  - name: sluice-broker
    rules:
      - alert: SluiceDown
        expr: up{job="sluice"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the scrape's credentials."
      - alert: SluiceNotReady
        expr: max by (job) (sluice_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No broker of job {{ $labels.job }} serves clients."
      - alert: SluiceDiskFull
        expr: sluice_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses guaranteed messages for want of disk."
      - alert: SluiceDiskFilling
        expr: predict_linear(sluice_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within four hours."
      - alert: SluiceFileDescriptorsLow
        expr: process_open_fds{job="sluice"} / process_max_fds{job="sluice"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon be unable to accept connections."

  - name: sluice-groups
    rules:
      - alert: SluiceMemberOutOfReach
        expr: min by (job, member) (sluice_ha_member_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is out of reach of its group, or of a part of it."
      - alert: SluiceMemberLagging
        expr: max by (job, member) (sluice_ha_member_lag_bytes) > 256 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is {{ $value | humanize1024 }}B behind its group."
      - alert: SluiceLeaderUnstable
        expr: max by (job) (changes(sluice_ha_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "The group of job {{ $labels.job }} keeps electing leaders."

  - name: sluice-messages
    rules:
      - alert: SluiceSpoolNearQuota
        expr: sluice_vpn_spool_bytes / (sluice_vpn_spool_quota_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "VPN {{ $labels.vpn }} uses {{ $value | humanizePercentage }} of its quota."
      - alert: SluiceEndpointNearQuota
        expr: sluice_endpoint_bytes / (sluice_endpoint_quota_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in VPN {{ $labels.vpn }} uses {{ $value | humanizePercentage }} of its quota."
      # Add your own dead message queues and last-value queues to the names that are left out.
      - alert: SluiceEndpointStalled
        expr: sluice_endpoint_messages{name!="#DEAD_MSG_QUEUE"} > 0 and rate(sluice_endpoint_sent_messages_total[5m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in VPN {{ $labels.vpn }} holds messages and delivers none."
      - alert: SluiceMessagesOverQuota
        expr: increase(sluice_vpn_discarded_messages_total{reason=~"queue over quota|spool over quota|disk full"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "VPN {{ $labels.vpn }} has no room for messages: {{ $labels.reason }}."
      - alert: SluiceDeadMessagesLost
        expr: increase(sluice_vpn_discarded_messages_total{fate="dmq-failed"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "In VPN {{ $labels.vpn }}, no dead message queue took messages that died: {{ $labels.reason }}."
      - alert: SluiceDeadMessagesArriving
        expr: increase(sluice_vpn_discarded_messages_total{fate="moved-to-dmq"}[5m]) > 0
        labels: {severity: info}
        annotations:
          summary: "In VPN {{ $labels.vpn }}, messages moved to a dead message queue: {{ $labels.reason }}."
      - alert: SluiceSlowSubscribers
        expr: rate(sluice_vpn_discarded_messages_total{reason="slow subscriber"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Subscribers in VPN {{ $labels.vpn }} fall behind, and miss direct messages."
      - alert: SluiceSlowConfirmations
        expr: histogram_quantile(0.99, rate(sluice_vpn_confirm_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Publishers in VPN {{ $labels.vpn }} wait over half a second for the disk."
      - alert: SluiceWebhookDown
        expr: sluice_webhook_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "REST delivery point {{ $labels.name }} in VPN {{ $labels.vpn }} is down; its lastFailureReason says why."

  - name: sluice-cluster
    rules:
      - alert: SluiceClusterMemberOutOfReach
        expr: sluice_cluster_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the cluster member {{ $labels.member }}."
      - alert: SluiceClusterOutboxStalled
        expr: sluice_cluster_outbox_messages > 0 and rate(sluice_cluster_forwarded_sent_total[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Messages wait on {{ $labels.instance }} for {{ $labels.member }}, which takes none."
