"""The files that the page and the HTML report are made of, and what a browser may do with them."""

import base64
import hashlib
import re
from importlib.metadata import distribution
from pathlib import Path

STATIC_FOLDER = Path(__file__).with_name("static")
_PLOTLY_MAP_STYLE = re.compile(r"\.textContent=`(\.maplibregl[^`]*)`")


def plotly_script() -> Path:
    """Found without importing plotly, which is slow."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def policy_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def content_policy(scripts: str, styles: str, connections: str) -> str:
    """Nothing loads or runs but these sources, and what Plotly needs.

    It makes empty style elements and attributes, adds its maps' style sheet, and draws heatmaps as images.
    """
    plotly_styles = ["", *_PLOTLY_MAP_STYLE.findall(plotly_script().read_text(encoding="utf-8"))]
    return (
        f"default-src 'none'; script-src {scripts}; connect-src {connections}; img-src data:; "
        f"style-src {styles} 'unsafe-hashes' {' '.join(map(policy_hash, plotly_styles))}; "
        "base-uri 'none'; form-action 'none'"
    )
