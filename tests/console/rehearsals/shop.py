import json

from tests.support.timelines import GPU, node, pod, replicas

# Losing a takes a StatefulSet's pod and a bare one with it. The Deployment's pods come back from anywhere.
SHOP = json.dumps(
    [
        node("a", 8, "west", {GPU: "2"}),
        node("b", 8, "west"),
        node("c", 8, "east"),
        node("d", 8, "east"),
        *replicas("ReplicaSet", "web", "aabc"),
        *replicas("StatefulSet", "db", "ac"),
        pod("notebook", "a"),
    ]
).encode()
