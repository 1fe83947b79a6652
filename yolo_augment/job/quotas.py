"""Deal groups of sources to the splits, so that each comes near its percentage."""

from collections import Counter
from collections.abc import Mapping, Sequence

from yolo_augment.formats.splits import Split


def deal(sizes: Sequence[int], counts: Mapping[Split, int], quotas: Mapping[Split, float]) -> list[Split]:
    """Return a split for each group, largest first. `counts` are what the splits hold already."""
    counts = Counter(counts)
    dealt = []
    for size in sizes:
        if size > 1:  # where most is lacking
            split = max(quotas, key=lambda split: quotas[split] - counts[split])
        else:  # where the largest fraction is lacking, so that a small val is not left empty
            split = min(quotas, key=lambda split: counts[split] / quotas[split])
        counts[split] += size
        dealt.append(split)
    return dealt


def deal_and_top_up(sizes: Sequence[int], counts: Mapping[Split, int], quotas: Mapping[Split, float]) -> list[Split]:
    """Deal, then give a split that has under half its quota the smallest groups that others can spare."""
    dealt, counts = deal(sizes, counts, quotas), Counter(counts)
    for split, size in zip(dealt, sizes):
        counts[split] += size
    for needy in quotas:
        for index in reversed(range(len(sizes))):
            if not is_starved(counts[needy], quotas[needy]):
                break
            donor, size = dealt[index], sizes[index]
            if donor is not needy and not is_starved(counts[donor] - size, quotas[donor]):
                dealt[index] = needy
                counts[donor] -= size
                counts[needy] += size
    return dealt


def is_starved(count: int, quota: float) -> bool:
    return count < quota / 2


def run_lengths(size: int, counts: Mapping[Split, int], quotas: Mapping[Split, float]) -> Counter[Split]:
    """Return how many of a group's sources go to each split, when it is cut."""
    return Counter(deal([1] * size, counts, quotas))
