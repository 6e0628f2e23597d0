"""A container's labels, from its pod's description, under OpenTelemetry's names."""

import re
from typing import Any

POD_UID = "k8s.pod.uid"
CONTAINER_NAME = "k8s.container.name"
CONTAINER_ID = "container.id"
RESTART_COUNT = "k8s.container.restart_count"

_OWNER_KINDS = ("StatefulSet", "DaemonSet", "Job", "ReplicaSet")
# A CronJob names each of its jobs after the minute, counted from 1970, for which it was scheduled.
_SCHEDULED = re.compile(r"(.+)-\d{8}")


def labels_of(pod: dict[str, Any], container: dict[str, Any], chosen: list[str]) -> dict[str, str]:
    """The service's name and version follow OpenTelemetry's rules for Kubernetes."""
    metadata = pod["metadata"]
    own, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    labels = {
        "k8s.namespace.name": metadata["namespace"],
        "k8s.pod.name": metadata["name"],
        CONTAINER_NAME: container["name"],
    }
    workload = None
    for owner in metadata.get("ownerReferences", ()):
        if owner["kind"] in _OWNER_KINDS:
            workload = owner["name"].removesuffix(f"-{own.get('pod-template-hash')}")
            kind = owner["kind"].lower() if workload == owner["name"] else "deployment"
            labels[f"k8s.{kind}.name"] = workload
            if kind == "job" and (scheduled := _SCHEDULED.fullmatch(workload)):
                workload = labels["k8s.cronjob.name"] = scheduled[1]
    image_tag = container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[2]
    named = [
        own.get("app.kubernetes.io/instance"),
        own.get("app.kubernetes.io/name"),
        workload,
        metadata["name"],
    ]
    versioned = [own.get("app.kubernetes.io/version"), image_tag]
    for name, candidates in (("service.name", named), ("service.version", versioned)):
        if value := annotations.get(f"resource.opentelemetry.io/{name}") or next(
            filter(None, candidates), None
        ):
            labels[name] = value
    return labels | {f"k8s.pod.label.{name}": own[name] for name in chosen if name in own}
