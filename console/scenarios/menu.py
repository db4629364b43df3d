"""The steps that a scenario can be given. A new kind of step is one form and one line here."""

from console.scenarios import event_forms, forms

MENUS: dict[str, dict[str, type[forms.StepForm]]] = {
    "Workloads and nodes": {
        "workload": forms.WorkloadForm,
        "manifests": forms.ManifestForm,
        "clone": forms.CloneForm,
        "afresh": forms.AfreshForm,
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
