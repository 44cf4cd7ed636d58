"""The program of the stand-in GMS image: `python -m gate._standin`, with the image's faults injected."""

from pathlib import Path

import gate._standin
from gate.model.standin import StandIn
from tests.support.faulty import Faulty

FAULTS = Path("/app/faults.py")


class ImageGms(Faulty):
    catch_up_seconds = StandIn.catch_up_seconds

    def start(self):
        if FAULTS.exists():
            exec(FAULTS.read_text(), {"server": self})
        super().start()


if __name__ == "__main__":
    gate._standin.StandIn = ImageGms
    gate._standin.main()
