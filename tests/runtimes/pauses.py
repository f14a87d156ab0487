"""What the tests of statctl mmu --file share: an oracle, and ways to ask."""

from pathlib import Path
from typing import Any

import pytest

from support import Json, Sandbox

MS = 1_000_000
USUAL = [w * MS for w in (2, 5, 10, 20, 50, 100, 1000)]
# In ms. Every spelling below is of these three, but for a shift in time.
PAUSES = [(1000, 1003), (1005, 1009), (2500, 2501)]


def oracle(pauses: list[tuple[int, int]], window: int) -> float:
    def paused(start: int) -> int:
        total, seen = 0, start
        for begin, end in sorted(pauses):
            begin, end = max(begin, seen), min(end, start + window)
            if end > begin:
                total, seen = total + end - begin, end
        return total

    return 1 - max(paused(t - back) for p in pauses for t in p for back in (0, window)) / window


def save(sandbox: Sandbox, text: str | bytes) -> Path:
    path = sandbox.root / "pauses"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def read(sandbox: Sandbox, text: str | bytes, *args: str) -> Json:
    result = sandbox.statctl("mmu", "--json", "--file", save(sandbox, text), *args)
    reply: Json = result.json()
    return reply


def refusal(sandbox: Sandbox, text: str | bytes) -> str:
    result = sandbox.statctl("mmu", "--file", save(sandbox, text), status=1)
    assert result.out == ""
    return result.err


def total(reply: Json) -> Json:
    (row,) = reply["rows"]
    assert list(row["over"]) == ["total"]
    figures: Json = row["over"]["total"]
    return figures


def values(reply: Json) -> list[float]:
    return [entry["value"] for entry in total(reply)["mmu"]]


def expected(pauses_ms: list[tuple[int, int]]) -> Any:
    return pytest.approx([oracle(pauses_ms, w // MS) for w in USUAL], abs=1e-12)


def assert_usual_pauses(reply: Json) -> None:
    assert values(reply) == expected(PAUSES)
    assert (total(reply)["pauses"], total(reply)["paused_ns"]) == (3, 8 * MS)
    assert total(reply)["exact"]
