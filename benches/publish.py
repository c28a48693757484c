#!/usr/bin/env python3
"""Puts the output of `benches/run` into docs/performance.md and its chart.

    (benches/run && benches/run --sweep) | benches/publish.py

It reads the files named, or standard input. A table replaces the text between the page's two comments that
carry its title, and is left out if the page has none; the rest of the page stays. The table "Where a peer wins"
is drawn from all the one-thread rows of the input.
"""

import fileinput
import math
import re
import sys
from collections.abc import Iterable
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
CHARTED = ("Between the matmuls", "Tensors, lists and graphs")
# The columns of a table of rows.
WORK, LIBTORCH_RATIO, XNNPACK_RATIO = 0, 3, 6
# For those who tune the library; the benchmark's own tables have them.
UNPUBLISHED = ("target",)
# A peer wins when it takes less than this share of our time.
WINNING_RATIO = 0.9

WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 900, 310, 60, 84, 20
BLUE, AMBER, INK, GRID = "#2a6fbb", "#e69f00", "#1f2328", "#d8dee4"

Table = list[list[str]]


def parse(lines: Iterable[str]) -> tuple[dict[str, str], dict[str, Table]]:
    """The facts about the machine, and the tables by title, each with its header first."""
    facts: dict[str, str] = {}
    tables: dict[str, Table] = {}
    table: Table = []
    for line in map(str.strip, lines):
        if "FAILED" in line or " absent |" in line:
            sys.exit(f"publish.py: a row has no result: {line}")
        if line.startswith(("CPU: ", "Versions: ")):
            name, value = line.split(": ", 1)
            facts[name] = value
        elif line.startswith("## "):
            table = tables.setdefault(line.removeprefix("## "), [])
        elif line.startswith("| ") and not line.startswith("| -"):
            cells = [cell.strip() for cell in line[1:-1].split("|")]
            # A table may come in parts, from runs with different filters, each under the same header.
            table += [] if table and cells == table[0] else [cells]
    return facts, tables


def typeset(cell: str) -> str:
    cell = re.sub(r"(?<=\d)x\b", "\N{MULTIPLICATION SIGN}", cell)
    if re.search(r" [num]s ~", cell):
        cell = cell.replace(" ", "\N{NO-BREAK SPACE}").replace("us", "µs").replace("~", "±")
    return re.sub(r"\[[\w,]+\]", r"`\g<0>`", cell)


def markdown(table: Table) -> str:
    """The table without its empty and its unpublished columns."""
    columns = [column for column in zip(*table, strict=True) if any(column[1:]) and column[0] not in UNPUBLISHED]
    header, *rows = ([typeset(cell) for cell in row] for row in zip(*columns, strict=True))
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def number(cell: str) -> float:
    return float(cell.split()[0].removesuffix("x"))


def losses(tables: dict[str, Table]) -> Table:
    """Of each operator that a peer wins on one thread, the worst row; the worst of those first."""

    def least_ratio(row: list[str]) -> float:
        return min((number(row[i]) for i in (LIBTORCH_RATIO, XNNPACK_RATIO) if row[i]), default=math.inf)

    chosen = [table for title, table in tables.items() if table[0][WORK] == "work" and not title.endswith("threads")]
    rows = [row for table in chosen for row in table[1:] if least_ratio(row) < WINNING_RATIO]
    worst: dict[str, list[str]] = {}
    for row in sorted(rows, key=least_ratio):
        worst.setdefault(row[WORK].split(",")[0], row)
    return [chosen[0][0], *worst.values()] if rows else []


def chart(rows: Table, processor: str) -> str:
    """Each row's speed over libtorch as a bar, and XNNPACK's speed as a dot."""
    bars = [number(row[LIBTORCH_RATIO]) for row in rows]
    dots = {i: bars[i] / number(row[XNNPACK_RATIO]) for i, row in enumerate(rows) if row[XNNPACK_RATIO]}
    values = [*bars, *dots.values(), 1]
    low, high = math.floor(math.log2(min(values))), math.ceil(math.log2(max(values)))
    bottom = TOP + ROW_HEIGHT * len(rows)

    def x(ratio: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * (math.log2(ratio) - low) / max(high - low, 1), 1)

    def text(left: float, middle: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{left}" y="{middle + 4}" text-anchor="{anchor}">{escape(words)}</text>'

    def box(left: float, middle: float, width: float, height: float, color: str) -> str:
        return f'<rect x="{left}" y="{middle - height / 2}" width="{width:.1f}" height="{height}" fill="{color}"/>'

    def dot(left: float, middle: float) -> str:
        return f'<circle cx="{left}" cy="{middle}" r="4" fill="{AMBER}" stroke="white"/>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 16}" width="{WIDTH}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="26" font-size="15" font-weight="bold">'
        f"Times as fast as libtorch, on one thread of {escape(processor)}</text>",
        box(LEFT, 48, 18, 12, BLUE) + text(LEFT + 24, 48, "tensorcore"),
        dot(LEFT + 120, 48) + text(LEFT + 130, 48, "XNNPACK"),
    ]
    for power in range(low, high + 1):
        parts.append(box(x(2**power), (TOP + bottom) / 2, 1, bottom - TOP, GRID if power else INK))
        parts.append(text(x(2**power), TOP - 10, typeset(f"{2**power:g}x"), "middle"))
    for i, row in enumerate(rows):
        middle = TOP + ROW_HEIGHT * (i + 0.5)
        start, end = sorted([x(1), x(bars[i])])
        parts.append(
            text(LEFT - 12, middle, row[WORK], "end")
            + box(start, middle, end - start, 12, BLUE)
            + (dot(x(dots[i]), middle) if i in dots else "")
            + text(WIDTH - 12, middle, typeset(row[LIBTORCH_RATIO]), "end")
        )
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    with fileinput.input(encoding="utf-8") as lines:
        facts, tables = parse(lines)
    if not tables:
        sys.exit("publish.py: the input has no table from benches/run")
    sections = {title: markdown(table) for title, table in tables.items()}
    sections["Machine"] = "\n".join(f"- {name}: {value}" for name, value in facts.items())
    if all(title in tables for title in CHARTED):
        rows = [row for title in CHARTED for row in tables[title][1:]]
        (DOCS / "performance.svg").write_text(chart(rows, facts["CPU"].rsplit(", ", 1)[0]), encoding="utf-8")
        lost = losses(tables)
        sections["Where a peer wins"] = markdown(lost) if lost else "No peer wins a row."

    path = DOCS / "performance.md"
    page = path.read_text(encoding="utf-8")
    for title, content in sections.items():
        start, end = f"<!-- {title} -->", f"<!-- end of {title} -->"
        if start in page:
            page = f"{page[: page.index(start)]}{start}\n{content}\n{page[page.index(end) :]}"
        print(f"{title}: {'written' if start in page else 'left out, since the page has no ' + start}")
    path.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
