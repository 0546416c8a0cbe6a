"""The case of `clfarm build`, which only compiles a file. Its id, build/FILE, is never stored."""

from dataclasses import dataclass

from kernels.errors import Invalid
from kernels.planning.plan import Program
from suites.model.case import Finding, Harness, Outcome, Phase

SUITE = "build"


@dataclass(frozen=True, slots=True)
class BuildCase:
    file: str  # Its name among the context's sources.

    suite = SUITE

    @property
    def id(self) -> str:
        return f"{SUITE}/{self.file}"

    def run(self, harness: Harness) -> Finding:
        """A pass names the file's kernels, and has the compiler's warnings as notes."""
        if (text := harness.context.sources.get(self.file)) is None:
            raise Invalid("only `clfarm build` makes such cases")
        harness.enter(Phase.BUILD)
        program = Program((), harness.context.build_options, text, is_built_in=False)
        entries, log = harness.device.compiler.report(program)
        return Finding(Outcome.PASS, kernel=" ".join(entries), notes=tuple(log.strip().splitlines()))
