"""The files that the page and the HTML report are made of, and what a browser may do with them."""

from importlib.metadata import distribution
from pathlib import Path

STATIC_FOLDER = Path(__file__).with_name("static")
# Plotly makes empty <style> elements, and fills them through the object model.
_EMPTY_HASH = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"


def plotly_script() -> Path:
    """Found without importing plotly, which is slow."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def content_policy(scripts: str, styles: str, connections: str) -> str:
    """Nothing loads or runs but these sources. Plotly draws a heatmap as a data: image."""
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles} {_EMPTY_HASH}; "
        f"connect-src {connections}; img-src data:; base-uri 'none'; form-action 'none'"
    )
