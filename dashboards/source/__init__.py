"""The source of the dashboard and of the alerts in both formats. `python -m dashboards.source` writes their files."""
