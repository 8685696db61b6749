"""Writes the generated files of dashboards/."""

import json
from pathlib import Path

import click
import yaml

from dashboards.source.dashboard import dashboard, datasource
from dashboards.source.rules import grafana_rules, prometheus_rules
from dashboards.source.site import Site

HEADER = "# Written by `python -m dashboards.source`. Make changes in dashboards/source.\n"


class _Dumper(yaml.SafeDumper):
    """Keeps a query's lines as they were written."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def files(site: Site) -> dict[str, str]:
    def as_yaml(document: object) -> str:
        return HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=1000)

    return {
        "prometheus/rules.yaml": as_yaml(prometheus_rules(site)),
        "grafana/alerting/abs-otel.yaml": as_yaml(grafana_rules(site)),
        "grafana/datasources/abs-otel.yaml": as_yaml(datasource(site)),
        "grafana/dashboards/abs-otel/abs-otel.json": json.dumps(dashboard(site), indent=1) + "\n",
    }


@click.command()
@click.option("--web-url", default=Site.web_url, show_default=True, help="Where people reach the web view.")
@click.option("--runbook-url", default=Site.runbook_url, show_default=True, help="Where people read docs/alerts.md.")
@click.option("--trace-url", help="Where exemplars lead, with {trace_id} in it. By default, to the web view.")
@click.option("--selector", default="", help="Label matchers for every query, such as 'job=\"abs-otel-prod\"'.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=Path(__file__).parents[1])
def main(web_url: str, runbook_url: str, trace_url: str | None, selector: str, out: Path) -> None:
    """Write the dashboard, its data source and the alert rules."""
    if not web_url.startswith(("http://", "https://")):
        raise click.BadParameter("links need a whole address, such as https://abs.example.com", param_hint="--web-url")
    if trace_url and "{trace_id}" not in trace_url:
        raise click.BadParameter("it has no {trace_id} to fill in", param_hint="--trace-url")
    for name, text in files(Site(web_url, runbook_url, trace_url, selector.strip().strip("{}"))).items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text, encoding="utf-8")
        click.echo(out / name)


if __name__ == "__main__":
    main()
