"""A real Ray cluster on loopback: a head without CPUs, and two worker nodes.

It runs as a process of its own, prints its address, and replaces a node for each line of input.
"""

import os
import sys

from toktui.engine.passes.cluster import LOOPBACK, contained

QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Ray prints too
    with contained() as settings:
        from ray.cluster_utils import Cluster

        settings["node_ip_address"] = LOOPBACK
        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=0, _system_config=QUICK_TO_NOTICE, **settings)
            workers = [cluster.add_node(num_cpus=1, **settings) for _ in range(2)]
            print(cluster.address, file=answers)
            for _ in sys.stdin:
                cluster.remove_node(workers.pop(0), allow_graceful=False)
                workers.append(cluster.add_node(num_cpus=1, **settings))
                print("replaced", file=answers)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()
