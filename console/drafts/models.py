from django.conf import settings
from django.db import models
from django.utils import timezone

from console.accounts.models import User
from console.base_models import Record
from console.clusters.models import Snapshot
from console.drafts.state import DraftState
from console.profiles.models import Profile
from console.scenarios.models import Scenario
from console.serialisation import unpack


class DraftQuerySet(models.QuerySet["Draft"]):
    def unsaved_by(self, user: User) -> "DraftQuerySet":
        """A draft holds credentials, so only its owner sees it, and only while they may edit."""
        return self.filter(owner=user, is_changed=True) if user.can_edit else self.none()


class Draft(Record):
    """One user's changes to a profile. It is kept until they save or discard it."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+")
    packed_state = models.BinaryField()
    packed_log = models.BinaryField()
    """The engine's `EditLog`, which restores a plugin's arguments when it is switched on again."""
    is_changed = models.BooleanField()
    """False once every change has been reverted. The row is then kept only for its log."""
    edited = models.DateTimeField(default=timezone.now)

    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="+")
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="+")
    seed = models.BigIntegerField(default=0)

    objects = DraftQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "profile"], name="one_draft_a_user_and_profile")]

    def __str__(self) -> str:
        return f"{self.owner}'s draft of {self.profile}"

    @property
    def state(self) -> DraftState:
        return unpack(self.packed_state, DraftState)
