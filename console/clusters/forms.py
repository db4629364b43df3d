from typing import Any, cast

from django import forms

from console.base_models import NAME_LENGTH
from console.clusters.models import Access, Cluster
from console.clusters.registration import offered_credentials
from console.pages.forms import CodeField, FilesField, NameForm
from console.pages.versioned_forms import VersionedForm
from console.text_input import read_text
from scheduler.errors import InputError


class UploadForm(forms.Form):
    uploads = FilesField(label="Files", help_text="JSON or YAML, plain or gzipped. Several files make one snapshot.")
    name = forms.CharField(required=False, max_length=NAME_LENGTH, label="Name (optional)")


def _token(label: str, help_text: str = "") -> forms.CharField:
    """A password input is not filled in again when the form comes back with an error."""
    widget = forms.PasswordInput({"autocomplete": "off"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


class ClusterForm(NameForm):
    address = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "https://api.example.com:6443"}))
    ca = CodeField(
        label="CA certificate",
        required=False,
        rows=4,
        placeholder="-----BEGIN CERTIFICATE-----",
        help_text="Leave it empty if a public authority signed the API server's certificate.",
    )
    token = _token("Token", "It is stored encrypted, and never shown again.")
    prometheus_url = forms.CharField(
        required=False,
        label="Prometheus URL (optional)",
        help_text="For a ten-minute mean of node load. Without it, load comes from the metrics API.",
    )
    prometheus_token = _token("Prometheus bearer token (optional)")


class EditClusterForm(ClusterForm, VersionedForm):
    def __init__(self, cluster: Cluster, data: Any) -> None:
        initial = {
            name: getattr(cluster, name) for name in ("name", "address", "ca", "prometheus_url", "resource_version")
        }
        super().__init__(data, initial=initial)
        self.fields["token"].help_text = "Leave it empty to keep the stored one."
        if cluster.access != Access.TOKEN:
            for name in ("address", "ca", "token"):
                del self.fields[name]


class NewClusterForm(ClusterForm):
    kubeconfig = forms.FileField(
        required=False,
        label="Or a kubeconfig",
        help_text="It fills in what is empty above. No command in it is run, and no file that it names is read.",
    )
    context = forms.CharField(required=False, label="Its context (optional)")
    field_order = ["name", "address", "ca", "token", "kubeconfig", "context"]

    def clean_kubeconfig(self) -> str:
        file = self.cleaned_data["kubeconfig"]
        try:
            return read_text(file.name, file) if file else ""
        except InputError as error:
            raise forms.ValidationError(error.cause) from error


class OfferedClusterForm(ClusterForm):
    """Adds a cluster with the server's own credentials."""

    context = forms.ChoiceField(label="Credentials", required=False)
    field_order = ["name", "context"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        for name in ("address", "ca", "token"):
            del self.fields[name]
        choices = [
            (name, f"The kubeconfig context {name}" if name else access.label) for access, name in offered_credentials()
        ]
        cast(forms.ChoiceField, self.fields["context"]).choices = choices

    def clean(self) -> dict[str, Any]:
        access = Access.CONTEXT if self.cleaned_data.get("context") else Access.SERVICE_ACCOUNT
        return self.cleaned_data | {"access": access}
