"""Which deployment tool owns an object, going by its labels and annotations."""

from scheduler.model.cluster import Manifest


def labels_and_annotations(manifest: Manifest) -> dict[str, str]:
    metadata = manifest.get("metadata", {})
    return {**(metadata.get("labels") or {}), **(metadata.get("annotations") or {})}


def deployment_tool_of(manifest: Manifest | None) -> str:
    """Argo CD and Flux take precedence: they often render a Helm chart, and unlike Helm they undo a manual write."""
    marks = labels_and_annotations(manifest or {})
    if application := marks.get("argocd.argoproj.io/tracking-id") or marks.get("argocd.argoproj.io/instance"):
        return f"Argo CD (application {application.partition(':')[0]})"
    for group, kind in (("helm", "HelmRelease"), ("kustomize", "Kustomization")):
        if name := marks.get(f"{group}.toolkit.fluxcd.io/name"):
            return f"Flux ({kind} {name})"
    if release := marks.get("meta.helm.sh/release-name"):
        return f"Helm (release {release})"
    # Before 3.0, Argo CD marks its objects with this label alone. Charts set it too, and so do people.
    if instance := marks.get("app.kubernetes.io/instance"):
        return f"Argo CD or Helm, to judge by its label (instance {instance})"
    return "Helm" if "Helm" in (marks.get("app.kubernetes.io/managed-by"), marks.get("heritage")) else ""
