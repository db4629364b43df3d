"""Requesting, discussing, approving and closing a change."""

from collections.abc import Collection

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.models import Cluster
from console.errors import ConflictError
from console.live.errors import ClusterError, OtherClusterError
from console.live.targets import writer
from console.profiles.models import Revision
from console.rollouts import validity
from console.rollouts.concerns import concerns
from console.rollouts.models import Approval, ChangeRequest, Citation, Comment, Stage
from console.runs.services import MAX_SEED
from console.scenarios.models import Scenario
from console.serialisation import digest
from console.studies.models import Study
from console.work import dispatch
from console.work.models import ACTIVE, State
from scheduler.errors import InputError

TEXT_LENGTH = 10_000


@transaction.atomic
def request_change(
    *,
    actor: User,
    revision: Revision,
    cluster: Cluster,
    reason: str = "",
    scenario: Scenario | None = None,
    seed: int = 0,
    config_map: str = "",
) -> ChangeRequest:
    """Queue a job that captures the cluster, and runs the revision and the live config on that capture."""
    require_role(actor, Role.EDITOR)
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"A seed is from 0 to {MAX_SEED}.", place="seed")
    fields = {
        "revision": revision,
        "identity": cluster.identity,
        "config_map": _clean_text(config_map, "config_map"),
        "scenario": scenario,
        "seed": seed,
        "reason": _clean_text(reason, "reason"),
        "requested_by": actor,
    }
    dispatch.lock(revision)
    if change := ChangeRequest.objects.filter(**fields, state__in=ACTIVE).first():
        return change
    change = ChangeRequest.objects.create(**fields, cluster_name=cluster.name)
    audit.record(actor, "change.requested", change, digest=revision.digest, identity=cluster.identity)
    dispatch.enqueue(change)
    return change


@transaction.atomic
def add_comment(*, actor: User, change: ChangeRequest, text: str) -> Comment:
    require_role(actor, Role.EDITOR)
    if not (text := _clean_text(text, "text")):
        raise InputError("Write something first.", place="text")
    comment = Comment.objects.create(change=change, author=actor, text=text)
    audit.record(actor, "change.commented", change, comment=str(comment.pk))
    return comment


@transaction.atomic
def cite(*, actor: User, change: ChangeRequest, study: Study) -> ChangeRequest:
    """Add a study to the evidence of a change that is not yet decided."""
    require_role(actor, Role.EDITOR)
    change = lock_change(change)
    if change.stage not in (Stage.PREPARING, Stage.OPEN):
        raise _wrong_stage_error(change, "given more evidence")
    if not Study.objects.evidence_for(change.revision).filter(pk=study.pk).exists():
        raise InputError(f"This is not a finished suite run or comparison of {change.revision}.", place="study")
    if Citation.objects.get_or_create(change=change, study=study)[1]:
        audit.record(actor, "change.cited", change, study=str(study))
    return change


def is_own_work(actor: User, change: ChangeRequest) -> bool:
    return actor.pk in (change.requested_by_id, change.revision.author_id)


def evidence_digest(change: ChangeRequest) -> str:
    return digest([change.seal, sorted(map(str, change.studies.values_list("pk", flat=True)))])


def approve(
    *, actor: User, change: ChangeRequest, acknowledged: Collection[str] = (), text: str = "", seen: str | None = None
) -> Approval:
    """`acknowledged` must hold the id of each of its `concerns`. `seen` is the `evidence_digest` that a page showed."""
    require_role(actor, Role.APPROVER)
    own_work, text = is_own_work(actor, change), _clean_text(text, "text")
    if own_work and not settings.SELF_APPROVAL:
        raise PermissionDenied("You wrote this revision or this request, so someone else must approve it.")
    change.refresh_from_db()
    if change.stage != Stage.OPEN:
        raise _wrong_stage_error(change, "approved")
    if obstacles := change.assessment.obstacles:
        raise ConflictError(f"This change cannot be approved. {' '.join(obstacles)}")
    if cause := _drift_cause(change):
        change.void(actor, cause)
        raise ConflictError(f"This change is void. {cause}")
    with transaction.atomic():
        if lock_change(change).stage != Stage.OPEN:
            raise _wrong_stage_error(change, "approved")
        if seen not in (None, evidence_digest(change)):
            raise ConflictError("The evidence has changed since you opened this page. Read it, and approve again.")
        required = concerns(change)
        if missed := [concern for concern in required if concern.id not in acknowledged]:
            raise InputError(f"Acknowledge each point first. This one is left: {missed[0].text}", place="acknowledged")
        dispatch.same_row(change).update(stage=Stage.APPROVED)
        ids = [concern.id for concern in required]
        approval = Approval.objects.create(
            change=change, approver=actor, seal=change.seal, acknowledged=ids, own_work=own_work
        )
        if text:
            Comment.objects.create(change=change, author=actor, text=text)
        detail = {
            "seal": change.seal,
            "identity": change.identity,
            "acknowledged": [concern.text for concern in required],
        }
        if own_work:
            detail["allowed_by"] = "WEIGHBRIDGE_SELF_APPROVAL"
        audit.record(actor, "change.self-approved" if own_work else "change.approved", change, **detail)
    change.refresh_from_db()
    return approval


def reject(*, actor: User, change: ChangeRequest, text: str) -> ChangeRequest:
    """An approved change can be rejected too, as long as nothing has been written."""
    require_role(actor, Role.APPROVER)
    if not (text := _clean_text(text, "text")):
        raise InputError("Say why you reject it.", place="text")
    return _close(actor, change, Stage.REJECTED, text)


def withdraw(*, actor: User, change: ChangeRequest, text: str = "") -> ChangeRequest:
    require_role(actor, Role.EDITOR)
    if actor != change.requested_by and not actor.can_approve:
        raise PermissionDenied(f"Only {change.requested_by} or an approver can withdraw this request.")
    return _close(actor, change, Stage.WITHDRAWN, _clean_text(text, "text"))


def lock_change(change: ChangeRequest) -> ChangeRequest:
    """Lock and re-read the change. Whoever closes a change or starts a rollout of it holds this lock."""
    return ChangeRequest.objects.select_for_update(no_key=True).get(pk=change.pk)


@transaction.atomic
def _close(actor: User, change: ChangeRequest, stage: Stage, text: str) -> ChangeRequest:
    change = lock_change(change)
    dispatch.cancel(change.rollouts.filter(state=State.QUEUED, attempt=0))
    if change.stage not in (Stage.PREPARING, Stage.OPEN, Stage.APPROVED) or change.rollouts.filter(state__in=ACTIVE):
        raise _wrong_stage_error(change, stage)
    if change.may_be_on_cluster:
        raise ConflictError("Some of this change may be on the cluster. Roll it back first.")
    dispatch.cancel(dispatch.same_row(change))
    dispatch.same_row(change).update(stage=stage, stage_reason=text)
    audit.record(actor, f"change.{stage}", change, reason=text)
    change.refresh_from_db()
    return change


def _drift_cause(change: ChangeRequest) -> str:
    """Why the change is void, if a quick check shows that. An unreachable cluster passes: the rollout checks again."""
    try:
        with validity.quick_connection(change) as connection:
            for edit in change.plan.edits:
                if error := writer.find_drift(edit, connection.find(edit.path), "before"):
                    raise error
            validity.check_unchanged(connection, change)
    except (writer.DriftError, OtherClusterError) as error:
        return str(error)
    except ClusterError:
        pass
    return ""


def _wrong_stage_error(change: ChangeRequest, done: str) -> ConflictError:
    change.refresh_from_db()
    return ConflictError(f"This change cannot be {done} now. Its status is: {change.status}.")


def _clean_text(text: str, place: str) -> str:
    if len(text) > TEXT_LENGTH or "\0" in text:
        raise InputError(f"This is at most {TEXT_LENGTH:,} characters of text.", place=place)
    return text.strip()
