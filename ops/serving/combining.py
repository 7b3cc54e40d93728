"""The metrics of a worker's processes, as if they were those of one."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families

_Rule = Callable[[list[float]], float]

# Any other gauge is a fact about the whole deployment, such as the lag, which every process reports.
_GAUGE_RULES: dict[str, _Rule] = {
    "memstream_stage_ready": min,
    "memstream_store_up": min,
    "memstream_llm_pending_segments": sum,
    "process_resident_memory_bytes": sum,
    "process_virtual_memory_bytes": sum,
    "process_start_time_seconds": min,
}


@dataclass
class _Families:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def combine(current: Iterable[str], outdated: Iterable[str] = ()) -> bytes:
    """Take and return Prometheus's text format.

    `outdated` are the last texts of processes that do not answer. Their counts still count, since a total that fell
    would look like a restart. Their stages are not ready, and their other gauges are left out.
    """
    families: dict[str, Metric] = {}
    values: dict[str, dict[tuple[str, frozenset[tuple[str, str]]], list[float]]] = defaultdict(dict)
    for text, is_current in (*((text, True) for text in current), *((text, False) for text in outdated)):
        for family in text_string_to_metric_families(text):
            is_dropped = family.type == "gauge" and not is_current
            if is_dropped and family.name != "memstream_stage_ready":
                continue
            families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                series = sample.name, frozenset(sample.labels.items())
                values[family.name].setdefault(series, []).append(0 if is_dropped else sample.value)
    for family in families.values():
        for (name, labels), found in values[family.name].items():
            family.add_sample(name, dict(labels), _rule(family)(found))
    return generate_latest(_Families(families.values()))


def _rule(family: Metric) -> _Rule:
    if family.type != "gauge":
        return sum
    return min if family.name.endswith("_created") else _GAUGE_RULES.get(family.name, max)
