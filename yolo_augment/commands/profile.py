"""Each device's share of a pass, for the summary and for --profile."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from yolo_augment.workers.base import Fallbacks
from yolo_augment.workers.meter import Meter

MOST_SHARES = 10


class _Stage(NamedTuple):
    name: str
    device: str
    seconds: float
    threads: int


def device_shares(meters: Sequence[Meter], seconds: float) -> str:
    """Return the summary's words on who made the copies."""
    copies = max(1, sum(meter.total.copies for meter in meters))
    shares = []
    for meter in meters[:MOST_SHARES]:
        made = meter.total.copies
        shares.append(f"{meter.worker.name} {made / copies:.1%} at {made / seconds:,.1f} copies/s{_fate(meter)}")
    if len(meters) > MOST_SHARES:
        shares.append(f"and {len(meters) - MOST_SHARES} more, which --profile lists")
    return f"{', '.join(shares)}; {_fallbacks(meters)}"


def profile_lines(meters: Sequence[Meter], main_loop: Mapping[str, float], seconds: float) -> list[str]:
    """Return the tables of --profile. A stage's load is its busy time over the time that its threads had."""
    stages = [_Stage(name, "main", busy, 1) for name, busy in main_loop.items()]
    for meter in meters:
        worker = meter.worker
        for name, busy in meter.stage_seconds.items():
            stages.append(_Stage(name, worker.name, busy, worker.stage_threads.get(name, meter.slots)))
    width = max(10, *(len(meter.worker.name) + 2 for meter in meters), 0)
    lines = _device_table(meters, seconds, width) if meters else []
    lines.append(f"{'device':<{width}}{'stage':<10}{'busy s':>9}{'threads':>9}{'load':>7}")
    for stage in stages:
        load = stage.seconds / stage.threads / seconds
        lines.append(f"{stage.device:<{width}}{stage.name:<10}{stage.seconds:>9.2f}{stage.threads:>9}{load:>7.0%}")
    if stages:
        busiest = max(stages, key=lambda stage: stage.seconds / stage.threads)
        lines.append(f"Bottleneck: {busiest.name} ({busiest.device})")
    return lines


def _device_table(meters: Sequence[Meter], seconds: float, width: int) -> list[str]:
    copies = max(1, sum(meter.total.copies for meter in meters))
    lines = [f"{'device':<{width}}{'sources':>10}{'copies':>10}{'share':>8}{'copies/s':>10}{'cores':>7}"]
    for meter in meters:
        total = meter.total
        lines.append(
            f"{meter.worker.name:<{width}}{total.sources:>10,}{total.copies:>10,}{total.copies / copies:>8.1%}"
            f"{total.copies / seconds:>10,.1f}{total.cpu_seconds / seconds:>7.1f}{_fate(meter)}"
        )
    return [*lines, _fallbacks(meters)]


def _fate(meter: Meter) -> str:
    if meter.error:
        return " (failed)"
    return " (stopped: OpenCV makes more with its cores)" if meter.too_slow else ""


def _fallbacks(meters: Sequence[Meter]) -> str:
    total = Fallbacks()
    for meter in meters:
        total.add(meter.fallbacks)
    return f"CPU fallbacks: {total.decoded:,} decoded, {total.rendered:,} rendered, {total.encoded:,} encoded"
