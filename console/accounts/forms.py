from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from console.accounts.models import Role, User
from console.pages.forms import NameForm
from console.pages.versioned_forms import VersionedForm

ROLES = {
    Role.VIEWER: "Viewer: reads everything",
    Role.EDITOR: "Editor: also uploads, tunes and runs",
    Role.APPROVER: "Approver: also approves changes",
    Role.ADMIN: "Admin: also manages users and clusters",
}


def _secret(label: str, autocomplete: str = "new-password", **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


class PasswordForm(forms.Form):
    password = _secret("Password", help_text="At least 10 characters.")
    again = _secret("The same again")

    def clean_again(self) -> str:
        again: str = self.cleaned_data["again"]
        if again != self.cleaned_data.get("password", again):
            raise forms.ValidationError("The two passwords differ.")
        return again


class OwnPasswordForm(PasswordForm):
    current = _secret("Current password", "current-password")
    field_order = ["current"]

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user
        self.fields["password"].label = "New password"

    def clean_current(self) -> None:
        if not self.user.check_password(self.cleaned_data["current"]):
            raise forms.ValidationError("That is not your password.")


class FirstAdminForm(PasswordForm):
    username = forms.CharField(max_length=150, widget=forms.TextInput({"autofocus": True, "autocomplete": "username"}))
    field_order = ["username"]


class NewUserForm(FirstAdminForm):
    email = forms.EmailField(required=False, label="Email (optional)")
    role = forms.ChoiceField(choices=ROLES, initial=Role.EDITOR)
    field_order = ["username", "email", "role"]


class UserForm(VersionedForm):
    role = forms.ChoiceField(choices=ROLES)
    is_active = forms.BooleanField(
        required=False,
        label="May sign in and use API tokens",
        help_text="Switching this off ends the user's sessions and revokes their tokens, for good.",
    )


class TokenForm(NameForm):
    days = forms.TypedChoiceField(
        label="Expires",
        coerce=int,
        initial=90,
        choices={30: "In 30 days", 90: "In 90 days", 365: "In a year", 0: "Never"},
    )

    def expires(self) -> datetime | None:
        days = self.cleaned_data["days"]
        return timezone.now() + timedelta(days=days) if days else None
