apiVersion: 1
providers:
  - name: tensorhold
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
