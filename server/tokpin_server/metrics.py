"""Prometheus metrics, kept in memory that all workers share.

Each process has a row of numbers that only its main thread writes, so a count costs one addition and no lock. A
scrape adds up the rows. A restarted worker takes over the row of the dead one, so counters never fall.
"""

import itertools
import mmap
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from grpc import StatusCode
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from tokpin.v1 import tokenizer_pb2 as pb

METHODS = tuple(pb.DESCRIPTOR.services_by_name["TokenizerService"].methods_by_name)
SECONDS = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384)

# A row starts with the numbers of the whole process.
CALLS_IN_FLIGHT, BYTES_IN_FLIGHT, LOADED, WORKERS, PIN_FAILURES, STORE_ERRORS, RESTARTS, _HEAD = range(8)
_GAUGES = {
    CALLS_IN_FLIGHT: ("calls_in_flight", "Calls and streams that are open."),
    BYTES_IN_FLIGHT: ("bytes_in_flight", "Request bytes that are admitted and not yet answered."),
    LOADED: ("loaded_artifacts", "Tokenizers in memory, in the worker that has the most."),
    WORKERS: ("workers", "Workers that are serving."),
}
_COUNTERS = {
    PIN_FAILURES: ("pin_failures", "Calls whose pinned digest is not in the store."),
    STORE_ERRORS: ("store_errors", "Reads of the store that failed."),
    RESTARTS: ("worker_restarts", "Workers that died and were replaced."),
}

# Then comes a block for each method. A histogram is its buckets, one more for the rest, and its sum.
_BYTES, _TOKENS, _CODES = range(3)
_DURATIONS = _CODES + len(StatusCode)
_DURATION_SUM = _DURATIONS + len(SECONDS) + 1
_BATCHES = _DURATION_SUM + 1
_BATCH_SUM = _BATCHES + len(BATCH_SIZES) + 1
_BLOCK = _BATCH_SUM + 1
_ROW = _HEAD + _BLOCK * len(METHODS)


class Meter:
    """Records one method's calls."""

    def __init__(self, block: "memoryview[float]") -> None:
        self._block = block

    def finished(self, code: int, seconds: float) -> None:
        block = self._block
        block[_CODES + code] += 1
        block[_DURATIONS + bisect_left(SECONDS, seconds)] += 1
        block[_DURATION_SUM] += seconds

    def worked(self, request_bytes: int, tokens: int, batch_size: int = 0) -> None:
        block = self._block
        block[_BYTES] += request_bytes
        block[_TOKENS] += tokens
        if batch_size:
            block[_BATCHES + bisect_left(BATCH_SIZES, batch_size)] += 1
            block[_BATCH_SUM] += batch_size


class Row:
    """One worker's numbers. `values` is indexed by the constants above."""

    def __init__(self, values: "memoryview[float]") -> None:
        self.values = values
        self.meters = {name: Meter(values[_HEAD + _BLOCK * index :]) for index, name in enumerate(METHODS)}

    def clear_gauges(self) -> None:
        for index in _GAUGES:
            self.values[index] = 0


class Metrics(Collector):
    """Made before the workers are forked."""

    def __init__(self, workers: int) -> None:
        shared = memoryview(mmap.mmap(-1, 8 * _ROW * workers)).cast("d")
        self.rows = [Row(shared[_ROW * index : _ROW * (index + 1)]) for index in range(workers)]

    def collect(self) -> Iterator[Metric]:
        columns = list(zip(*(row.values.tolist() for row in self.rows), strict=True))
        totals: list[float] = [sum(column) for column in columns]
        totals[LOADED] = max(columns[LOADED])
        for index, (name, meaning) in _GAUGES.items():
            yield GaugeMetricFamily(f"tokpin_{name}", meaning, totals[index])
        for index, (name, meaning) in _COUNTERS.items():
            yield CounterMetricFamily(f"tokpin_{name}", meaning, totals[index])
        yield from _by_method(totals[_HEAD:])


def _by_method(totals: list[float]) -> Sequence[Metric]:
    by = ["method"]
    requests = CounterMetricFamily("tokpin_requests", "Finished calls, and batches of streams.", labels=[*by, "code"])
    sizes = CounterMetricFamily("tokpin_request_bytes", "Request bytes worked on.", labels=by)
    tokens = CounterMetricFamily("tokpin_tokens", "Tokens encoded, counted or decoded.", labels=by)
    durations = HistogramMetricFamily("tokpin_request_duration_seconds", "Time spent in the server.", labels=by)
    batches = HistogramMetricFamily("tokpin_batch_size", "Texts or sequences in a request.", labels=by)
    for index, method in enumerate(METHODS):
        block = totals[_BLOCK * index : _BLOCK * (index + 1)]
        for code in StatusCode:
            if (count := block[_CODES + code.value[0]]) or code in _ALWAYS_SHOWN:
                requests.add_metric([method, code.name], count)
        sizes.add_metric([method], block[_BYTES])
        tokens.add_metric([method], block[_TOKENS])
        durations.add_metric([method], _buckets(SECONDS, block[_DURATIONS:_DURATION_SUM]), block[_DURATION_SUM])
        if block[_BATCH_SUM]:
            batches.add_metric([method], _buckets(BATCH_SIZES, block[_BATCHES:_BATCH_SUM]), block[_BATCH_SUM])
    return requests, sizes, tokens, durations, batches


# rate() misses the first rise of a series that did not exist before it, so those that alerts watch start at zero.
_ALWAYS_SHOWN = {
    StatusCode.OK,
    StatusCode.INTERNAL,
    StatusCode.DATA_LOSS,
    StatusCode.UNAVAILABLE,
    StatusCode.RESOURCE_EXHAUSTED,
}


def _buckets(bounds: Sequence[float], counts: list[float]) -> list[tuple[str, float]]:
    return list(zip([*map(str, map(float, bounds)), "+Inf"], itertools.accumulate(counts), strict=True))
