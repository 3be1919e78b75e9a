apiVersion: 1
providers:
  - name: tokpin
    type: file
    options:
      path: /etc/grafana/dashboards
