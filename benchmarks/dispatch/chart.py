"""The README's chart."""

from html import escape
from statistics import geometric_mean

BARS = {"lowest common": "#9aa4ae", "target_clones": "#9aa4ae", "archflags": "#1a7f37"}
LEFT, WIDTH, ROW = 200, 400, 24


def draw(speeds, processor):
    """`speeds` has each compiler's kernels by way, as fractions of the native build's speed."""
    scale = WIDTH / max(1, *(geometric_mean(ways[way]) for ways in speeds.values() for way in BARS))
    parts, y = [], 76
    for compiler, ways in speeds.items():
        parts.append(f'<text x="16" y="{y + 14}" font-weight="bold">{compiler}</text>')
        for way, colour in BARS.items():
            mean = geometric_mean(ways[way])
            length = round(mean * scale)
            parts += [
                f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{way}</text>',
                f'<rect x="{LEFT}" y="{y}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{LEFT + length - 6}" y="{y + 14}" text-anchor="end" fill="#fff"'
                f' font-weight="bold">{mean:.2f} (worst {min(ways[way]):.2f})</text>',
            ]
            y += ROW
        y += ROW // 2
    native = LEFT + round(scale)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {y}" width="660"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            '<text x="16" y="24" font-size="15" font-weight="bold">'
            "Speed of a build that also runs on a Core 2</text>",
            '<text x="16" y="44" fill="#59636e">'
            "Geometric mean of 42 plain C kernels at -O3, in cache, on "
            f"{escape(processor)}</text>",
            f'<path d="M{native} 70V{y - 12}" stroke="#1f2328" stroke-dasharray="3"/>',
            f'<text x="{native}" y="65" text-anchor="middle">-march=native</text>',
            *parts,
            "</svg>\n",
        ]
    )
