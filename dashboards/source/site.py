"""What differs from one deployment to the next."""

import re
from dataclasses import dataclass

DATASOURCE_UID = "abs-otel-prometheus"


@dataclass(frozen=True)
class Site:
    web_url: str = "http://localhost:9464"
    runbook_url: str = "docs/alerts.md"
    trace_url: str | None = None  # holds {trace_id}; without one, exemplars lead to the web view
    selector: str = ""  # label matchers, for a Prometheus that holds several deployments

    def link(self, path: str) -> str:
        return self.web_url.rstrip("/") + path

    def scoped(self, query: str) -> str:
        """The query, reading only this deployment's series."""
        if not self.selector:
            return query

        def narrow(series: re.Match[str]) -> str:
            return f"{series[1]}{{{', '.join(filter(None, [self.selector, series[2]]))}}}"

        return re.sub(r"\b(abs_\w+|up\b)(?:\{([^}]*)\})?", narrow, query)
