"""Random sizes. Most are small or lie beside a power of two, since faults sit at the edges of tiles."""

from random import Random

from suites.model.domains import Size

_CHANCE_OF_AN_END = 0.15


def drawn_size(random: Random) -> int:
    beside_a_power = 2 ** random.randint(3, 8) + random.randint(-1, 1)
    sizes = (1, random.randint(2, 9), beside_a_power, random.randint(10, 100), random.randint(100, 5000))
    return random.choices(sizes, (3, 9, 4, 3, 1))[0]


def drawn_within(domain: Size, random: Random) -> int:
    ends = [domain.first, *domain.also, (domain.most or 0) // domain.step * domain.step]
    steps = drawn_size(random) * domain.step
    # A size that starts high would else seldom leave its first value.
    others = [size for size in (steps, domain.first + steps) if size in domain]
    if others and random.random() > _CHANCE_OF_AN_END:
        return others[0]
    return random.choice([size for size in ends if size in domain] + others + _any_of(domain, random))


def _any_of(domain: Size, random: Random) -> list[int]:
    steps = range(domain.first, (domain.most or 0) + 1, domain.step)
    return [random.choice(steps)] if steps else []


def redrawn(sizes: dict[str, int], random: Random) -> dict[str, int]:
    """Some stay as they are, since an operation may need them to agree."""
    share = random.uniform(0.3, 1)
    return {name: drawn_size(random) if random.random() < share else size for name, size in sizes.items()}
