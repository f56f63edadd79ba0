"""Prometheus metrics. Labels are fixed words, never a request's text.

An engine makes masks in one process and serves /metrics from another. Where the engine has put prometheus_client in its
multi-process mode, that carries them over. Otherwise each process writes its own to a private folder, from which the
serving process adds them up.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, Metric, write_to_textfile
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from oc_backend.errors import ConstraintError, LimitError, UnsupportedError
from oc_backend.hosts.tools import NO_FORMAT, UNWRITABLE

_FOLDER = "OC_METRICS_FOLDER"
_PERIOD_SECONDS = 0.5
_BUCKETS = [10.0**power * step for power in range(-5, 1) for step in (1, 3)]
_COUNTS = {
    "hits": ("oc_cache_hits", "Constraints and tool schemas found compiled"),
    "misses": ("oc_cache_misses", "Constraints and tool schemas compiled"),
    "evictions": ("oc_cache_evictions", "Compiled constraints dropped to keep the budget"),
    "table_renewals": ("oc_table_renewals", "Times that the shared tables were started afresh"),
}
_REFUSALS = [ConstraintError.cause, *(kind.cause for kind in ConstraintError.__subclasses__())]
_LABELS = {
    "refusals": _REFUSALS,
    "failures": [LimitError.cause, UnsupportedError.cause, "refused"],
    "freed_tools": [*_REFUSALS, UNWRITABLE, NO_FORMAT],
    "_tiers": ["dfa", "lalr", "earley"],
}
_SIZES = {"cache_bytes": "Size of the compiled constraints kept", "table_bytes": "Size of the shared mask tables"}


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.refusals = Counter("oc_refusals", "Constraints refused", ["cause"], registry=registry)
        self.failures = Counter("oc_failures", "Requests ended as an error while running", ["cause"], registry=registry)
        self._tiers = Counter("oc_constraints", "Constraints started", ["tier"], registry=registry)
        self.freed_tools = Counter("oc_freed_tools", "Tools with arguments left free", ["cause"], registry=registry)
        self.truncations = Counter("oc_truncations", "Constrained answers cut off by max_tokens", registry=registry)
        self.hurried = Counter("oc_hurried", "Valid answers shortened to fit max_tokens", registry=registry)
        self.noted = Counter("oc_constraints_with_notes", "Constraints whose report has notes", registry=registry)
        for name, labels in _LABELS.items():  # An alert on a rate needs its series before the first event.
            for label in labels:
                getattr(self, name).labels(label)
        self._compiles = Histogram("oc_compile_seconds", "Time to a constraint", buckets=_BUCKETS, registry=registry)
        self._masks = Histogram("oc_mask_seconds", "Time to fill one batch", buckets=_BUCKETS, registry=registry)
        self._mask_rows = Counter("oc_mask_rows", "Rows of the batches of masks", registry=registry)
        self._mask_bytes = Counter("oc_mask_bytes", "Bytes that left the scheduler for those rows", registry=registry)
        self._counts = {name: Counter(*texts, registry=registry) for name, texts in _COUNTS.items()}
        self._sizes = {
            name: Gauge(f"oc_{name}", text, multiprocess_mode="livesum", registry=registry)
            for name, text in _SIZES.items()
        }
        self._counted = dict.fromkeys(_COUNTS, 0)
        self._lock = Lock()
        self._fills: deque[tuple[float, int, int]] = deque()  # a batch's seconds, rows and bytes
        self.filled = self._fills.append  # Observing costs more than a mask, so another thread does it.
        Thread(target=self._publish, name="oc-metrics", daemon=True).start()

    def compiled(self, tier: str, seconds: float, stats: dict[str, int]) -> None:
        self._tiers.labels(tier).inc()
        self._compiles.observe(seconds)
        with self._lock:
            for name, counter in self._counts.items():
                counter.inc(max(stats[name] - self._counted[name], 0))
                self._counted[name] = max(stats[name], self._counted[name])
        for name, gauge in self._sizes.items():
            gauge.set(stats[name])

    def _publish(self) -> None:
        while True:
            while self._fills:
                seconds, rows, nbytes = self._fills.popleft()
                self._masks.observe(seconds)
                self._mask_rows.inc(rows)
                self._mask_bytes.inc(nbytes)
            if _FOLDER in os.environ:
                with suppress(OSError):  # The server is going down, or runs on another machine.
                    write_to_textfile(f"{os.environ[_FOLDER]}/{os.getpid()}.prom", self.registry)
            time.sleep(_PERIOD_SECONDS)


@cache
def metrics() -> Metrics:
    return Metrics()


os.register_at_fork(after_in_child=metrics.cache_clear)


class _Sum(Collector):
    def __init__(self) -> None:
        self.folder = TemporaryDirectory(prefix="oc-metrics-")

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        totals: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
        for path in Path(self.folder.name).glob("*.prom"):
            for family in text_string_to_metric_families(path.read_text()):
                if not family.name.endswith("_created"):
                    families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                    for sample in family.samples:
                        key = (family.name, sample.name, tuple(sample.labels.items()))
                        totals[key] = totals.get(key, 0) + sample.value
        for (name, sample_name, labels), value in totals.items():
            families[name].add_sample(sample_name, dict(labels), value)
        yield from families.values()


@cache
def gather_from_children() -> None:
    """Call this in the process that serves /metrics, before it starts the others."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        collector = _Sum()
        os.environ[_FOLDER] = collector.folder.name
        REGISTRY.register(collector)
