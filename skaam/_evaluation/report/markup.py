"""The pieces of the page. Every name and label passes through `text`."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from ..._analysis.text import printable


def text(words: str) -> str:
    return escape(printable(words))


def heading(words: str, level: int = 2) -> str:
    return f"<h{level}>{text(words)}</h{level}>"


def paragraph(words: str, style: str = "") -> str:
    return f'<p class="{style}">{text(words)}</p>'


def note(words: str) -> str:
    return paragraph(words, "note")


def code(lines: str) -> str:
    escaped = "\n".join(map(text, lines.split("\n")))
    return f"<pre>{escaped}</pre>"


def folded(summary: str, markup: str) -> str:
    return f"<details><summary>{text(summary)}</summary>{markup}</details>"


def cells(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{text(words)}</{tag}>" for words in texts)


def rows(markups: Iterable[str], style: str = "") -> str:
    lines = "".join(f"<tr>{row}</tr>" for row in markups)
    return f'<div class="scroll"><table class="{style}">{lines}</table></div>'


def table(lines: Sequence[Sequence[str]], style: str = "numbers") -> str:
    header, *body = lines
    return rows([cells("th", header), *(cells("td", line) for line in body)], style)


def download(content: bytes, kind: str, name: str, words: str) -> str:
    return f'<a href="{_address(content, kind)}" download="{text(name)}">{text(words)}</a>'


def svg_link(name: str, svg: bytes) -> str:
    return download(svg, "image/svg+xml", f"skaam-{name}.svg", "Save as SVG")


def drawing(name: str, svg: bytes, caption: str) -> str:
    """Show an SVG as an image, in which no script could run."""
    image = f'<img src="{_address(svg, "image/svg+xml")}" alt="{text(caption)}">'
    return f'<figure>{image}<figcaption class="note">{text(caption)} {svg_link(name, svg)}</figcaption></figure>'


def photo(jpeg: bytes, lines: Sequence[str]) -> str:
    caption = "\n".join(map(text, lines))
    return (
        f'<figure><img src="{_address(jpeg, "image/jpeg")}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
    )


def gallery(photos: Iterable[str], style: str = "") -> str:
    return f'<div class="gallery {style}">{"".join(photos)}</div>'


def _address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
