"""Results as Markdown and as a plot."""

import math
from collections.abc import Sequence
from html import escape

from results import Row, Table

SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(2**20, "MiB"), (2**10, "KiB"), (1, "B")],
}


def quantity(value: float, unit: str) -> str:
    scale, name = next((each for each in SCALES[unit] if value >= each[0]), SCALES[unit][-1])
    scaled = value / scale
    return f"{scaled:.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f} {name}"


def case_name(case: str) -> str:
    name, _, size = case.rpartition(":")
    if not size.isdigit():
        return case
    scale, unit = next(each for each in SCALES["B"] if each[0] == 1 or (int(size) and int(size) % each[0] == 0))
    return f"{name}, {int(size) // int(scale):,} {unit}"


def markdown_table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *lines])


def worst(table: Table) -> Row:
    return max(table.rows, key=lambda row: row.ratio or 0)


def verdict(table: Table) -> tuple[str, str]:
    checks = [("mean", table.mean(), table.mean_limit), ("each", max(table.ratios()), table.case_limit)]
    checks = [check for check in checks if check[2] is not None]
    target = ", ".join(f"{what} ≤ {limit}" for what, _, limit in checks)
    missed = [what for what, value, limit in checks if limit is not None and value > limit]
    return target, "" if not checks else "met" if not missed else f"missed ({', '.join(missed)})"


def summary(tables: Sequence[Table]) -> str:
    lines = [
        [table.title, f"{table.mean():.2f}", f"{worst(table).ratio:.2f}", case_name(worst(table).case), *verdict(table)]
        for table in tables
        if table.ratios()
    ]
    return markdown_table(["group", "mean ratio", "worst ratio", "worst case", "target", ""], lines)


def details(table: Table) -> str:
    columns = list(dict.fromkeys(column for row in table.rows for column in row.values))
    lines = []
    for row in table.rows:
        cells = [quantity(row.values[column], row.unit) if column in row.values else "" for column in columns]
        lines.append([case_name(row.case), *cells, *([] if row.ratio is None else [f"{row.ratio:.2f}"])])
    header = ["", *map(case_name, columns), *(["ratio"] if table.ratios() else [])]
    return f"### {table.title}\n\n" + (f"{table.note}\n\n" if table.note else "") + markdown_table(header, lines)


def text(x: object, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def picture(width: int, height: int, parts: Sequence[str]) -> str:
    size = f'width="{width}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def plot(tables: Sequence[Table]) -> str:
    """A line for each table, with a dot for each case and a bar for the mean, on a logarithmic axis."""
    tables = [table for table in tables if table.ratios()]
    left, width, top, pitch = 230, 560, 46, 24
    lowest, highest = 1 / 32, 4
    bottom = top + pitch * len(tables)

    def x_of(ratio: float) -> str:
        clamped = min(max(ratio, lowest), highest)
        return f"{left + width * math.log(clamped / lowest) / math.log(highest / lowest):.1f}"

    def upright(ratio: float, start: float, end: float, style: str) -> str:
        return f'<line x1="{x_of(ratio)}" x2="{x_of(ratio)}" y1="{start}" y2="{end}" {style}/>'

    parts = [
        text(left + width / 2, 22, "middle", "Belay's share of the baseline's time (dots: cases; bar: geometric mean)"),
    ]
    for power in range(round(math.log2(lowest)), round(math.log2(highest)) + 1):
        parts.append(upright(2**power, top - 8, bottom, f'stroke="{"#333" if power == 0 else "#ddd"}"'))
        parts.append(text(x_of(2**power), bottom + 18, "middle", f"1/{2**-power}" if power < 0 else f"{2**power}"))
    for index, table in enumerate(tables):
        y = top + pitch * index + pitch / 3
        parts.append(text(left - 12, y + 4, "end", table.title))
        for ratio in table.ratios():
            colour = "#1f77b4" if ratio <= 1 else "#d95f02"
            parts.append(f'<circle cx="{x_of(ratio)}" cy="{y}" r="4" fill="{colour}" fill-opacity="0.45"/>')
        parts.append(upright(table.mean(), y - 9, y + 9, 'stroke="black" stroke-width="3"'))
    return picture(left + width + 30, bottom + 34, parts)


def curves(table: Table) -> str:
    """A line for each row that has more than one value, from zero up."""
    rows = [row for row in table.rows if len(row.values) > 1]
    columns = list(rows[0].values)
    left, top, width, height = 70, 40, 480, 220
    highest = 1.1 * max(value for row in rows for value in row.values.values())

    def x_of(column: int) -> float:
        return left + width * column / (len(columns) - 1)

    def y_of(value: float) -> float:
        return top + height * (1 - value / highest)

    parts = [text(left + width / 2, 22, "middle", table.title)]
    parts += [text(x_of(at), top + height + 20, "middle", name) for at, name in enumerate(columns)]
    for quarter in range(5):
        value = highest * quarter / 4
        parts.append(f'<path d="M{left} {y_of(value):.1f}h{width}" stroke="#ddd"/>')
        parts.append(text(left - 8, y_of(value) + 4, "end", quantity(value, rows[0].unit) if quarter else "0"))
    for at, (row, colour) in enumerate(zip(rows, ["#1f77b4", "#d95f02", "#1b9e77"])):
        points = " ".join(f"{x_of(column):.1f},{y_of(value):.1f}" for column, value in enumerate(row.values.values()))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<g fill="{colour}">{text(left + width + 30, top + 20 * (at + 1), "start", row.case.strip("`"))}</g>')
    return picture(left + width + 160, top + height + 34, parts)
