"""Print what a pass did."""

from collections.abc import Mapping

from yolo_augment.commands import console
from yolo_augment.commands.profile import device_shares, profile_lines
from yolo_augment.common.text import count
from yolo_augment.job.balance import ClassCount
from yolo_augment.job.summary import Summary


def print_summary(summary: Summary, profile: bool) -> None:
    lines = _class_table(summary.class_counts) if summary.class_counts else []
    lines += left_out_lines(summary.left_out)
    if summary.unmatched_copies:
        copies = count(summary.unmatched_copies, "adopted copy", "adopted copies")
        lines.append(f"No mask was made for {copies}, as this recipe did not make them; --rebuild replaces them.")
    lines.append(_summary_line(summary))
    if profile:
        lines += profile_lines(summary.devices, summary.stage_seconds, summary.seconds)
    for line in lines:
        console.say(line)


def left_out_lines(left_out: Mapping[str, int]) -> list[str]:
    if not left_out:
        return []
    counts = ", ".join(f"{what} ({left_out[what]:,})" for what in sorted(left_out, key=lambda what: -left_out[what]))
    return [
        f"Left out, as the output's format or label kind cannot hold them: {counts}. See --format and --label-kind."
    ]


def _summary_line(summary: Summary) -> str:
    counts = [count(summary.sources, "source"), count(summary.copies, "copy", "copies")]
    counts += [f"{summary.skipped:,} skipped", f"{summary.rejected:,} rejected"]
    if summary.masks:
        counts.append(count(summary.masks, "mask"))
    if summary.adopted:
        counts.append(f"{count(summary.adopted, 'image')} adopted")
    if summary.unfinished:
        counts.append(f"{summary.unfinished:,} left for the next run")
    seconds = summary.seconds
    line = f"{'Stopped' if summary.cancelled else 'Done'}: {', '.join(counts)}"
    line += f"; labels: {summary.clipped:,} clipped, {summary.dropped:,} dropped; {seconds:.1f} s"
    if summary.sources:
        line += f" ({summary.sources / seconds:,.1f} sources/s, {summary.copies / seconds:,.0f} copies/s)"
    if summary.copies and len(summary.devices) > 1:
        line += f"; {device_shares(summary.devices, seconds)}"
    return line


def _class_table(counts: list[ClassCount]) -> list[str]:
    width = max(len("class"), *(len(row.name) for row in counts))
    before, after = sum(row.before for row in counts), sum(row.after for row in counts)
    lines = [f"{'class':<{width}}{'before':>11}{'':7}{'after':>11}"]
    for row in counts:
        lines.append(
            f"{row.name:<{width}}{row.before:>11,}{row.before / before:>7.1%}{row.after:>11,}{row.after / after:>7.1%}"
        )
    return lines
