import gc
import mmap
import threading

import pytest

from toktui.engine.base import memory

GB = 10**9


def room(root, files):
    for name, text in {"proc/meminfo": "MemAvailable: 62500000 kB\n", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text), encoding="utf-8")
    return pytest.approx(memory.ceiling(root) - memory.resident(), abs=GB / 100)


def test_without_a_cgroup_the_machine_decides(tmp_path):
    assert room(tmp_path, {}) == 64 * GB


def test_the_tightest_v2_ancestor_decides_and_its_page_cache_is_free(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/memory.current": GB,
        "sys/fs/cgroup/job/memory.max": 4 * GB,
        "sys/fs/cgroup/job/memory.current": 3 * GB,
        "sys/fs/cgroup/job/memory.stat": f"anon {GB}\ninactive_file {2 * GB}\n",
    }
    assert room(tmp_path, files) == 3 * GB


@pytest.mark.parametrize(("most", "high"), [("max", 3 * GB), (8 * GB, 3 * GB), (3 * GB, "max")])
def test_the_lower_of_v2s_two_limits_decides(tmp_path, most, high):
    files = {
        "proc/self/cgroup": "0::/job\n",
        "sys/fs/cgroup/job/memory.max": most,
        "sys/fs/cgroup/job/memory.high": high,
        "sys/fs/cgroup/job/memory.current": GB,
    }
    assert room(tmp_path, files) == 2 * GB


def test_a_v1_container_sees_its_own_group_as_the_root(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu:/docker/a\n4:memory:/docker/a\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 2 * GB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": GB,
    }
    assert room(tmp_path, files) == GB


def ballast(size):
    """Mapped pages are new to the process, while malloc may reuse pages that it already has."""
    pages = mmap.mmap(-1, size)
    pages[:: mmap.PAGESIZE] = b"x" * len(range(0, size, mmap.PAGESIZE))
    return pages


def test_the_watch_reports_an_excess_and_keeps_the_peak():
    exceeded = threading.Event()
    gc.collect()  # or what earlier tests left could be freed meanwhile, and make room
    watch = memory.MemoryWatch(memory.resident() + 40_000_000)
    watch.on_excess = exceeded.set
    with watch, ballast(100_000_000):
        assert exceeded.wait(10)
    assert watch.current < watch.limit < watch.peak
    assert max(used for _, used in watch.curve) == watch.peak


def test_hosted_work_is_not_charged_for_what_the_process_held_or_for_its_company():
    gc.collect()
    held = ballast(100_000_000)
    watch = memory.MemoryWatch(1 << 40)
    watch.is_hosted = True
    with watch:
        own = ballast(50_000_000)
    assert watch.peak > len(held) + len(own)
    assert watch.own_peak - memory.STARTED_BYTES == pytest.approx(len(own), rel=0.3)
    watch.has_company, watch.estimate = True, 60_000_000
    assert watch.true_peak() == max(size for _, size in watch.curve) == 60_000_000
