"""The steps that a scenario can be given. A new kind of step is one form and one line here."""

from console.scenarios import event_forms, forms, workload_forms
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.step_form import StepForm
from console.scenarios.steps import Step

MENUS: dict[str, dict[str, type[StepForm]]] = {
    "Workloads and nodes": {
        "workload": workload_forms.WorkloadForm,
        "manifests": workload_forms.ManifestForm,
        "clone": forms.CloneForm,
        "afresh": forms.RescheduleForm,
        "add-nodes": forms.AddNodesForm,
        "remove-nodes": forms.RemoveNodesForm,
        "usage": forms.UsageForm,
    },
    "Over time": {
        "node-event": event_forms.NodeEventForm,
        "device-fault": event_forms.DeviceFaultForm,
        "workload-event": event_forms.WorkloadEventForm,
        "restart": event_forms.RestartForm,
        "descheduler": event_forms.DeschedulerForm,
        "trace": event_forms.TraceForm,
        "clock": event_forms.ClockForm,
    },
}
STEPS = {slug: form for steps in MENUS.values() for slug, form in steps.items()}


def form_for(step: Step, text: ScenarioText) -> str | None:
    """The slug of the first form that can edit a step."""
    return next((slug for slug, form in STEPS.items() if form.values_of(step, text) is not None), None)
