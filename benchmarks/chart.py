"""Waybill's rate divided by each peer's, as an SVG bar chart."""

from html import escape

from benchmarks.results import Results
from benchmarks.waybill_run import WAYBILL

_LABELS = {
    "dlt-threads": "dlt, threads",
    "dlt-aiohttp": "dlt, aiohttp",
    "node-red-javascript": "Node-RED, JavaScript",
    "node-red-declarative": "Node-RED, declarative",
    "script": "Plain aiohttp script",
    "prefect": "Prefect, a task per request",
}
_WIDTH, _MARGIN, _BARS_START, _LONGEST_BAR, _ROW = 720, 20, 200, 440, 22
# The chart brings its own background, so it stays legible where a page and the system disagree on the theme.
_STYLE = """
svg { font: 13px system-ui, sans-serif }
.card { fill: #fff; stroke: #d1d9e0 } text { fill: #1f2328 } .note { fill: #59636e }
.ahead { fill: #0969da } .behind { fill: #bc4c00 } line { stroke: #1f2328; stroke-dasharray: 3 2 }
.title { font-size: 16px; font-weight: 600 } .heading { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  .card { fill: #0d1117; stroke: #3d444d } text { fill: #f0f6fc } .note { fill: #9198a1 }
  .ahead { fill: #4493f8 } .behind { fill: #f0883e } line { stroke: #f0f6fc }
}
"""
_TITLE = "How many times as fast Waybill is as each peer"


def as_svg(results: Results) -> str:
    groups = [
        (result, {peer: one.waybill_ratio for peer, one in result.contenders.items() if peer in _LABELS})
        for result in results.scenarios.values()
        if result.contenders.keys() & _LABELS.keys()
    ]
    unit = _LONGEST_BAR / max([1.0, *(ratio for _, ratios in groups for ratio in ratios.values())])
    shapes = [
        _text(_MARGIN, 32, _TITLE, "title"),
        _text(
            _MARGIN, 52, "Whole processes. The dashed line is equal speed; left of it, the peer wins.", "note"
        ),
    ]
    y = 52
    for result, ratios in groups:
        y += _ROW + 12
        rate = result.contenders[WAYBILL].records_per_second
        shapes.append(_text(_MARGIN, y, result.scenario.title, "heading"))
        shapes.append(
            _text(
                _WIDTH - _MARGIN,
                y,
                f"{result.scenario.items:,} items, Waybill {rate:,.0f}/s",
                "note",
                "end",
            )
        )
        top = y + 6
        for peer, ratio in ratios.items():
            y += _ROW
            shapes += _bar(y, _LABELS[peer], ratio, unit)
        even = f"{_BARS_START + unit:.1f}"
        shapes.append(f'<line x1="{even}" x2="{even}" y1="{top}" y2="{y + 7}"/>')
    shapes.append(_text(_MARGIN, y + 34, results.machine, "note"))
    height = y + 34 + _MARGIN
    size = f'width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
            f"<title>{_TITLE}</title><style>{_STYLE}</style>",
            f'<rect class="card" x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(y: int, label: str, ratio: float, unit: float) -> list[str]:
    kind = "ahead" if ratio >= 1 else "behind"
    return [
        _text(_BARS_START - 10, y, label, anchor="end"),
        f'<rect class="{kind}" x="{_BARS_START}" y="{y - 12}" width="{ratio * unit:.1f}" height="15"/>',
        _text(_BARS_START + max(ratio, 1) * unit + 6, y, f"{ratio:.2f}x"),
    ]


def _text(x: float, y: int, words: str, kind: str = "label", anchor: str = "start") -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
