rule_files: [rules.yml]
scrape_configs:
  - job_name: routeproof
    scrape_interval: 30s
    authorization:
      credentials_file: routeproof-token # routeproof token prometheus --role viewer
    static_configs:
      - targets: ["127.0.0.1:8000"]
