"""Has Oclgrind follow uninitialised values, in a process and a build of their own.

That part of Oclgrind 21.10 is frail. It crashes on optimised code and on vectors made of shorter ones, it
takes pixels for uninitialised, and it does the same to lane 11 of a swizzle.
"""

import faulthandler
import multiprocessing
import re
import signal
from multiprocessing.connection import Connection

from kernels.errors import ClfarmError, Unsupported
from kernels.planning.arguments import ImageOf
from kernels.planning.plan import Plan
from kernels.runtime.buffers import Images
from kernels.runtime.device import Device

_MOST_SECONDS = 30
_SWIZZLE_OF_LANE_11 = re.compile(r"\.\s*(?:hi|odd|[sS](?=\w\w)[0-9a-fA-F]*[bB][0-9a-fA-F]*)\b")


def uninitialised_use(simulator: Device, plan: Plan, images: Images) -> str:
    """The first complaint of one. Raises `Unsupported` if Oclgrind cannot tell."""
    for launch in plan.launches:
        text = " ".join((launch.program.source(), *launch.program.options))
        if any(isinstance(argument, ImageOf) for argument in launch.arguments):
            raise Unsupported("it takes images")
        if "16" in text and _SWIZZLE_OF_LANE_11.search(text):
            raise Unsupported("it may swizzle vectors of 16")
    # Unlike a driver, the simulator has no threads between launches, and so survives a fork.
    processes = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe(duplex=False)
    with theirs:
        (process := processes.Process(target=_follow, args=(simulator, plan, images, theirs))).start()
    try:
        with ours:
            answer: str | Unsupported = ours.recv()
    except EOFError:
        answer = Unsupported(f"Oclgrind crashed on them, or took over {_MOST_SECONDS} s")
    process.join()
    if isinstance(answer, Unsupported):
        raise answer
    return answer


def _follow(simulator: Device, plan: Plan, images: Images, answers: Connection) -> None:
    faulthandler.disable()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_MOST_SECONDS)
    try:
        follower = simulator.following_values()
        follower.execute(follower.prepare(plan.with_options(("-cl-opt-disable",))), follower.upload(images))
        answers.send(follower.simulation.complaint() if follower.simulation else "")
    except ClfarmError as error:
        answers.send(Unsupported(str(error).partition("\n")[0]))
