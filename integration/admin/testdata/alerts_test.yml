# Cases for `promtool test rules`: every alert fires on an ailing broker, and none on a healthy one.
rule_files: [../../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: ailing
    interval: 1m
    input_series:
      - {series: 'up{job="sluice"}', values: 0x30}
      - {series: 'sluice_ready{job="sluice"}', values: 0x30}
      - {series: sluice_disk_full, values: 1x30}
      - {series: sluice_disk_free_bytes, values: 1000-10x30}
      - {series: 'process_open_fds{job="sluice"}', values: 90x30}
      - {series: 'process_max_fds{job="sluice"}', values: 100x30}
      - {series: sluice_vpn_spool_bytes, values: 90x30}
      - {series: sluice_vpn_spool_quota_bytes, values: 100x30}
      - {series: 'sluice_endpoint_bytes{name="q"}', values: 90x30}
      - {series: 'sluice_endpoint_quota_bytes{name="q"}', values: 100x30}
      - {series: 'sluice_endpoint_messages{name="q"}', values: 1x30}
      - {series: 'sluice_endpoint_sent_messages_total{name="q"}', values: 7x30}
      - {series: 'sluice_vpn_discarded_messages_total{reason="queue over quota",fate="discarded"}', values: 0x28 1 1}
      - {series: 'sluice_vpn_discarded_messages_total{reason="expired",fate="dmq-failed"}', values: 0x28 1 1}
      - {series: 'sluice_vpn_discarded_messages_total{reason="expired",fate="moved-to-dmq"}', values: 0x28 1 1}
      - {series: 'sluice_vpn_discarded_messages_total{reason="slow subscriber",fate="discarded"}', values: 0+1x30}
      - {series: 'sluice_vpn_confirm_seconds_bucket{le="0.5"}', values: 0+90x30}
      - {series: 'sluice_vpn_confirm_seconds_bucket{le="1"}', values: 0+100x30}
      - {series: 'sluice_vpn_confirm_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: sluice_webhook_up, values: 0x30}
      - {series: sluice_ha_member_up, values: 0x30}
      - {series: sluice_ha_member_lag_bytes, values: 300000000x30}
      - {series: sluice_ha_term, values: 1+1x30}
      - {series: sluice_cluster_link_up, values: 0x30}
      - {series: sluice_cluster_outbox_messages, values: 3x30}
      - {series: sluice_cluster_forwarded_sent_total, values: 7x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SluiceDown"}', value: 1}
          - {labels: '{alertname="SluiceNotReady"}', value: 1}
          - {labels: '{alertname="SluiceDiskFull"}', value: 1}
          - {labels: '{alertname="SluiceDiskFilling"}', value: 1}
          - {labels: '{alertname="SluiceFileDescriptorsLow"}', value: 1}
          - {labels: '{alertname="SluiceSpoolNearQuota"}', value: 1}
          - {labels: '{alertname="SluiceEndpointNearQuota"}', value: 1}
          - {labels: '{alertname="SluiceEndpointStalled"}', value: 1}
          - {labels: '{alertname="SluiceMessagesOverQuota"}', value: 1}
          - {labels: '{alertname="SluiceDeadMessagesLost"}', value: 1}
          - {labels: '{alertname="SluiceDeadMessagesArriving"}', value: 1}
          - {labels: '{alertname="SluiceSlowSubscribers"}', value: 1}
          - {labels: '{alertname="SluiceSlowConfirmations"}', value: 1}
          - {labels: '{alertname="SluiceWebhookDown"}', value: 1}
          - {labels: '{alertname="SluiceMemberOutOfReach"}', value: 1}
          - {labels: '{alertname="SluiceMemberLagging"}', value: 1}
          - {labels: '{alertname="SluiceLeaderUnstable"}', value: 1}
          - {labels: '{alertname="SluiceClusterMemberOutOfReach"}', value: 1}
          - {labels: '{alertname="SluiceClusterOutboxStalled"}', value: 1}

  - name: healthy, with a standby, a last-value queue and old discards
    interval: 1m
    input_series:
      - {series: 'up{job="sluice"}', values: 1x30}
      - {series: 'sluice_ready{job="sluice",instance="a"}', values: 1x30}
      - {series: 'sluice_ready{job="sluice",instance="b"}', values: 0x30}
      - {series: sluice_ha_member_up, values: 1x20 0 0 1x8}
      - {series: sluice_ha_member_lag_bytes, values: 4000000x30}
      - {series: sluice_ha_term, values: 2x25 3x4}
      - {series: sluice_disk_full, values: 0x30}
      - {series: sluice_disk_free_bytes, values: 1000-1x30}
      - {series: 'sluice_endpoint_bytes{name="last"}', values: 90x30}
      - {series: 'sluice_endpoint_quota_bytes{name="last"}', values: 0x30}
      - {series: 'sluice_endpoint_messages{name="q"}', values: 5x30}
      - {series: 'sluice_endpoint_sent_messages_total{name="q"}', values: 0+1x30}
      - {series: 'sluice_endpoint_messages{name="#DEAD_MSG_QUEUE"}', values: 5x30}
      - {series: 'sluice_endpoint_sent_messages_total{name="#DEAD_MSG_QUEUE"}', values: 0x30}
      - {series: 'sluice_vpn_discarded_messages_total{reason="queue over quota",fate="discarded"}', values: 9x30}
      - {series: 'sluice_vpn_discarded_messages_total{reason="no subscription match",fate="discarded"}', values: 0+9x30}
      - {series: 'sluice_vpn_confirm_seconds_bucket{le="0.5"}', values: 0+100x30}
      - {series: 'sluice_vpn_confirm_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: sluice_webhook_up, values: 1x30}
      - {series: sluice_cluster_link_up, values: 1x30}
      - {series: sluice_cluster_outbox_messages, values: 3x30}
      - {series: sluice_cluster_forwarded_sent_total, values: 0+1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
