from typing import Any

from django import forms

from console.runs.forms import RunForm


class DrillForm(RunForm):
    by = forms.ChoiceField(
        label="Fail in turn", choices={"node": "Each node", "zone": "Each zone", "label": "Each value of a label"}
    )
    label = forms.CharField(
        required=False, max_length=317, help_text="For racks or pools: the key of the label that names them."
    )
    field_order = ["snapshot", "revision", "by", "label"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["scenario"].help_text = "It is played first. Each failure comes a minute after its last event."

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        label = data.pop("label", "")
        if (data.get("by") == "label") != bool(label):
            raise forms.ValidationError({"label": "Give a label for failing by label, and only for that."})
        return data | {"by": label or data.get("by")}
