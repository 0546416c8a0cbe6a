"""The mutants of the kernels' sources, and which kernels each one is part of. A mutant changes one line."""

import hashlib
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import kernels

ROOT = Path(kernels.__file__).parent
_UNUSED = "probe"  # The health probe is part of no case.


def _both_ways(*pairs):
    return [way for a, b in pairs for way in ((a, b), (b, a))]


def _operators(pairs):
    """The sources put spaces around a binary operator, and around no other."""
    return [(rf"(?<= ){re.escape(old)}(?= )", new) for old, new in pairs]


def _names(pairs):
    return [(rf"\b{old}\b", new) for old, new in pairs]


_OPPOSITES = _both_ways(("+", "-"), ("==", "!="), ("&&", "||"), ("<<", ">>"), ("&", "|"), ("/", "%"))
_INDICES = (
    ("row", "column"),
    ("rows", "columns"),
    ("h", "w"),
    ("i", "j"),
    ("r", "j"),
    ("b", "j"),
    ("M", "N"),
)
_RULES = {
    "bound": [
        *_operators(_both_ways(("<", "<="), (">", ">="))),
        (r"(?<![\w.])\d+(?![\w.])", lambda found: str(int(found[0]) + 1)),
    ],
    "operator": [
        *_operators(
            [*_OPPOSITES, ("*", "+"), ("/", "*"), ("^", "|"), ("+=", "-="), ("*=", "+="), ("<", ">")]
        ),
        *_names(_both_ways(("min", "max"), ("fmin", "fmax"), ("any", "all"))),
    ],
    "index": [
        *((rf"\.{a}\b", f".{b}") for a, b in _both_ways(("x", "y"), ("y", "z"), ("s0", "s1"), ("s2", "s3"))),
        *((rf"\b{a}\b(?=.*\b{b}\b)", b) for a, b in _both_ways(*_INDICES)),
        (r"(?<=[( ])(?<!min\()(?<!max\()(?<!dot\()(\w+), (\w+)(?=[,)])", r"\2, \1"),
        (r"(?<=_id\()[01](?=\))", lambda found: str(1 - int(found[0]))),
    ],
    "term": _operators([("+=", "=")]),
    "barrier": [(r"barrier\([\w |]*\)", "")],
    "rounding": [
        *_names([*_both_ways(("rint", "round"), ("floor", "ceil")), ("floor", "trunc"), ("trunc", "floor")]),
        (r"_rte\b", "_rtz"),
        (r"_sat\b", ""),
    ],
}
_NO_CODE = re.compile(r"\s*(#\s*(?!define)|__attribute__|typedef|enum)")
_DECLARED = re.compile(r"\b(int|uint|float|bool|long)\d* \*?$")
_TERM_ENDS = re.compile(r"[,;]| (?:[-+?:<>&|^]|[<>=!]=|&&|\|\||<<|>>)(?: |$)| *\\$")
_DIRECTIVE = re.compile(r'#line (\d+) "(.*)"')


class Mutant(NamedTuple):
    id: str  # It stays the same while its line does.
    kind: str
    file: str
    number: int
    right: str
    wrong: str

    @property
    def place(self):
        return Path(self.file).name, self.number, self.right

    def applied(self, source):
        return "\n".join(self.wrong if place == self.place else place[2] for place in places_of(source))


def _code(line):
    return line.partition("//")[0].rstrip()


def _dropped_terms(code):
    """Without one addend, or one operand of a logical operator."""
    for operator in re.finditer(r" (?:[-+]|&&|\|\|) ", code):
        ends = _TERM_ENDS if len(operator[0]) == 3 else re.compile(r"[,;]| (?:[?:]|&&|\|\|) | *\\$")
        end, depth = operator.end(), 0
        while end < len(code) and (depth or not (code[end] in ")]}" or ends.match(code, end))):
            depth += (code[end] in "([") - (code[end] in ")]")
            end += 1
        yield code[: operator.start()] + code[end:]


def changes_of(code):
    """Pairs of a kind and a changed line."""
    head = re.match(r"\s*#define \w+(\([^)]*\))?|", code).end()
    for kind, rules in _RULES.items():
        for pattern, new in rules:
            for found in re.compile(pattern).finditer(code, head):
                if not _DECLARED.search(code[: found.start()]):
                    text = new(found) if callable(new) else found.expand(new)
                    yield kind, code[: found.start()] + text + code[found.end() :]
    yield from (("term", changed) for changed in _dropped_terms(code))


def mutants():
    for path in sorted(path for path in ROOT.rglob("*") if path.suffix in (".cl", ".h")):
        file, seen = str(path.relative_to(ROOT)), Counter()
        for number, line in enumerate(path.read_text("utf-8").split("\n"), 1):
            if not (file.startswith(_UNUSED) or _NO_CODE.match(line)):
                for wrong, kind in {wrong: kind for kind, wrong in changes_of(_code(line))}.items():
                    seen[key := (path.name, _code(line).strip(), wrong.strip())] += 1
                    if wrong != _code(line):
                        yield Mutant(_digest(key, seen[key]), kind, file, number, line, wrong)


def _digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def in_order(population, seed):
    """Shuffled, but for one of each kind from each file, which come first: a sample is a beginning."""
    shuffled = sorted(population, key=lambda mutant: _digest(seed, mutant.id))
    firsts = {(mutant.file, mutant.kind): mutant for mutant in reversed(shuffled)}
    return sorted(shuffled, key=lambda mutant: firsts[mutant.file, mutant.kind] != mutant)


def places_of(source):
    """For each line of a program: the name of its file, its number there, and its text."""
    file, number = "", 1
    for line in source.split("\n"):
        yield file, number, line
        directive = _DIRECTIVE.match(line)
        file, number = (Path(directive[2]).name, int(directive[1])) if directive else (file, number + 1)


def _definitions(source):
    """The places of each macro and function by its name, and of all else under the empty one."""
    definitions, places, depth = {}, [], 0
    for place in places_of(source):
        code = _code(place[2])
        if code and (places or not _NO_CODE.match(code) or "{" in code):
            places.append(place)
            depth += code.count("{") - code.count("}")
            is_macro = places[0][2].startswith("#define")
            if not code.endswith("\\") if is_macro else not depth and code[-1] in "};":
                name = re.match(r"#define (\w+)|[\w *]*?(\w+)\(|", places[0][2])
                definitions.setdefault(name[1] or name[2] or "", []).extend(places)
                places, depth = [], 0
    return definitions


def reach_of(source, entry):
    """The places of a kernel, and of all that it names, and so on."""
    definitions, reached, names = _definitions(source), set(), ["", entry]
    while names:
        for place in definitions.pop(names.pop(), ()):
            reached.add(place)
            names += re.findall(r"\w+", _code(place[2]))
    return reached
