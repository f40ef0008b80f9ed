"""Writes figures into docs/benchmarks.md."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from math import log10
from pathlib import Path

from stream_recs.store.connection.embedded import find_server

DOCS = Path(__file__).parents[1] / "docs"


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: float
    peer: str
    theirs: float
    unit: str
    is_race: bool = True  # or else the ratio is ours over theirs, whichever is better

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if not self.is_race or self.unit.endswith("/s") else self.theirs / self.ours

    @property
    def cells(self) -> list[str]:
        ours, theirs = (f"{figure(value)} {self.unit}" for value in (self.ours, self.theirs))
        return [self.work, ours, self.peer, theirs, figure(self.ratio)]


def figure(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def compared(rows: Sequence[Comparison]) -> str:
    return table(("Work", "stream-recs", "Against", "Theirs", "Ratio"), (row.cells for row in rows))


def publish(section: str, text: str) -> None:
    """Replaces what stands between the section's two marks."""
    server = subprocess.check_output(
        [find_server("redis-server") or find_server("valkey-server"), "--version"], text=True
    )
    processor = (
        re.search(r"model name\s*: (.*)", info.read_text()) if (info := Path("/proc/cpuinfo")).exists() else None
    )
    machine = f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}"
    engine = f"{server.split()[0]} {re.search(r'v=([0-9.]+)', server)[1]}"
    text += f"\n\nOn {machine}, Python {platform.python_version()}, {engine}."
    print(text)
    page, mark = DOCS / "benchmarks.md", f"<!-- {section} -->"
    before, _, after = page.read_text().split(mark)
    page.write_text(f"{before}{mark}\n{text}\n{mark}{after}")


def plot(rows: Sequence[Comparison]) -> None:
    def x(ratio: float) -> float:
        return round(520 + 105 * log10(ratio), 1)

    rows, parts = [row for row in rows if not row.work.startswith("The same")], []
    height = 34 * len(rows) + 60
    for tick in (0.2, 1, 2, 10, 100):
        parts.append(f'<path d="M{x(tick)} 30V{height - 24}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{height - 8}" text-anchor="middle" fill="#667">{tick}x</text>')
    for place, row in enumerate(rows):
        y, (left, right) = 40 + 34 * place, sorted((x(1), x(row.ratio)))
        parts.append(f'<text x="12" y="{y + 7}">{escape(row.work.replace("`", ""))}</text>')
        parts.append(f'<text x="12" y="{y + 21}" fill="#667" font-size="11">{escape(row.peer.replace("`", ""))}</text>')
        parts.append(f'<rect x="{left}" y="{y}" width="{right - left:.1f}" height="18" rx="2" fill="#2563eb"/>')
        parts.append(f'<text x="{right + 6}" y="{y + 14}">{figure(row.ratio)}x</text>')
    (DOCS / "speed.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 {height}" font-family="sans-serif" font-size="13">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n'
        '<text x="520" y="20" font-weight="bold">Times as fast as the peer</text>\n' + "\n".join(parts) + "\n</svg>\n"
    )
