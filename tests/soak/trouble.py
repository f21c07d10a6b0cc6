"""The soak's faults: an upgrade, and then all the others, in a new order each round."""

import functools
import threading
import time
from collections import Counter
from dataclasses import dataclass

from support import node, wait
from support.faults import Faults, name_of

# The shortest and the longest of each, in seconds.
DURATIONS = {
    Faults.store_down: (5, 30),
    Faults.store_silent: (5, 15),
    Faults.store_slow: (5, 15),
    Faults.store_answering_503: (5, 15),
    Faults.store_cutting_connections: (5, 15),
    Faults.store_hiding_errors_in_200: (5, 15),
    Faults.keys_rotated: (0, 0),
    Faults.network_cut: (1, 4),
    Faults.api_server_down: (0, 2),
    Faults.controllers_killed: (3, 6),
    Faults.converters_killed: (1, 4),
    node.cut_off: (3, 12),
    node.dead: (1, 6),
}


@dataclass
class NodeOutage:
    node: str
    is_death: bool
    start: float
    end: float


class Trouble:
    def __init__(self, faults, rng):
        self.faults, self.rng = faults, rng
        self.counts, self.outages = Counter(), []
        self.is_over = threading.Event()
        # The pod that leads after the upgrade. No fault kills it.
        self.survivor = None

    def upgrade(self):
        podprof = self.faults.release
        self._strike("chart_upgraded", self.faults.chart_upgraded, 0)
        (self.survivor,) = wait.until(
            lambda: [pod for pod in podprof.pods() if name_of(pod) == podprof.leader()], "a leader"
        )

    def go_on(self):
        while True:
            for fault, seconds in self.rng.sample(list(DURATIONS.items()), len(DURATIONS)):
                if self.is_over.wait(self.rng.uniform(2, 8)):
                    return
                self._inject(fault, self.rng.uniform(*seconds))

    def _inject(self, fault, seconds):
        faults, start, worker = self.faults, time.time(), None
        if fault in (node.cut_off, node.dead):
            worker = self.rng.choice(node.WORKERS)
            arguments = (faults.cluster, worker)
        elif fault in (Faults.controllers_killed, Faults.converters_killed):
            others = [p for p in faults.release.pods() if name_of(p) != name_of(self.survivor)]
            arguments = (faults, others)
        else:
            arguments = (faults,)
        self._strike(fault.__name__, functools.partial(fault, *arguments), seconds, worker)
        if worker:
            self.outages.append(NodeOutage(worker, fault is node.dead, start, time.time()))

    def _strike(self, name, fault, seconds, worker=None):
        print(time.strftime("%T"), name, worker or "", flush=True)
        with fault():
            self.is_over.wait(seconds)
        self.counts[name] += 1
