import random
from collections import Counter

from farm.scheduler.case_list import DigestCounter


def test_seen_counts_as_a_counter_does_and_holds_only_repeats_as_keys():
    draw, seen, plain = random.Random(0), DigestCounter(), Counter()
    digests = [draw.randbytes(12) for _ in range(3000)]
    for digest in draw.choices(digests, k=3000):
        seen[digest] += 1
        plain[digest] += 1
    assert [seen[digest] for digest in digests] == [plain[digest] for digest in digests]
    assert set(seen) == {digest for digest, count in plain.items() if count > 1}
