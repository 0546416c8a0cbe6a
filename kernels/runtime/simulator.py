"""Makes Oclgrind look for bad accesses, races and uninitialised values, and passes on what it finds."""

import os
import re
import tempfile

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernels.errors import Unsupported
from kernels.runtime.buffers import Buffers, Images

_KEPT_LINES = 12


class Log:
    """Make it ahead of the context, which reads the environment once."""

    def __init__(self, follows_values: bool) -> None:
        self._file = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        os.environ.update(
            OCLGRIND_LOG=f"/dev/fd/{self._file.fileno()}",
            OCLGRIND_DATA_RACES=str(int(not follows_values)),
            OCLGRIND_UNINITIALIZED=str(int(follows_values)),
        )

    def complaint(self) -> str:
        """The first since the last call. Raises `Unsupported` if Oclgrind met what it cannot simulate."""
        text = self._file.read()
        if gave_up := re.search(r"OCLGRIND FATAL ERROR.*\n(.*)", text):
            raise Unsupported(f"it uses what Oclgrind does not implement ({gave_up[1].strip()})")
        # Oclgrind quotes the line of that number in the whole source, which is not the one that it names.
        text = re.sub(r"(At line \d+ .*):\n.*", r"\1", text)
        lines = [" ".join(line.split()) for line in text.strip().split("\n")]
        later = (n for n, line in enumerate(lines) if n and line.startswith(lines[0][:12]))
        return "\n".join(filter(None, lines[: min(next(later, _KEPT_LINES), _KEPT_LINES)]))


class BareBuffers(Buffers):
    """Without their guard bands, inside which the simulator would see no fault. So it sees loads too."""

    def __init__(self, queue: cl.CommandQueue, images: Images) -> None:
        super().__init__(queue, images, None)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        for name, image in self._from_host.items():
            content = image.data[image.start :][: image.size or 1]
            self.windows[name] = cl.Buffer(queue.context, flags, hostbuf=content)

    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        copies = {name: image.data.copy() for name, image in self._from_host.items()}
        for name, window in self.windows.items():
            self.read(name, copies[name][self._from_host[name].start :][: window.size])
        return copies
