"""The report as one HTML file that needs nothing else. It is made of the page's own scripts and styles."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from heapwatch.figures.detail import process_detail
from heapwatch.figures.selection import Span
from heapwatch.reports.runs import Run
from heapwatch.web.assets import STATIC_FOLDER, content_policy, plotly_script, policy_hash
from heapwatch_core.aggregates.merge import Query

# Each imports only from those before it, so without their imports they are one script.
_MODULES = ("dom", "format", "figure", "charts", "parts", "detail", "report")
_IMPORTS = re.compile(r"^import [^;]*;$", re.MULTILINE)
# A browser takes about half a second to draw each.
_MOST_DRAWN_RUNS = 20


def html_report(query: Query, runs: Sequence[Run]) -> bytes:
    worst_first = sorted(runs, key=lambda run: -run.worst_rank)
    report = {
        "processes": [run.as_json() for run in worst_first],
        "details": {
            run.summary.id: asdict(process_detail(query, Span(), run.stored, run.summary.last_seen_ns))
            for run in worst_first[:_MOST_DRAWN_RUNS]
        },
    }
    # With no "<" in it, no name can end the element.
    data = json.dumps(report).replace("<", "\\u003c")
    style, plotly = _static("style.css"), plotly_script().read_text(encoding="utf-8")
    script = "".join(_IMPORTS.sub("", _static(f"{module}.js")) for module in _MODULES)
    policy = content_policy(f"{policy_hash(plotly)} {policy_hash(script)}", policy_hash(style), "'none'")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>heapwatch report</title>
<style>{style}</style>
<header class="top"><span class="brand">heapwatch report</span></header>
<main id="view" aria-busy="true"><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json" id="report">{data}</script>
<script>{plotly}</script>
<script type="module">{script}</script>
</html>
""".encode()


def _static(name: str) -> str:
    return (STATIC_FOLDER / name).read_text(encoding="utf-8")
