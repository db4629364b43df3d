"""What a walk has met, held against what it should have met."""

from dataclasses import dataclass, field


@dataclass
class Report:
    forms: dict
    """The known forms, by key."""
    routes: dict
    """As `routes.patterns` gives them."""
    reached: set = field(default_factory=set)
    met: set = field(default_factory=set)
    submitted: set = field(default_factory=set)
    noted: list = field(default_factory=list)

    def note(self, fault):
        if fault not in self.noted:
            print(fault)  # for whoever watches a long walk with `pytest -s`
            self.noted.append(fault)

    def meet(self, key):
        self.met.add(key)
        if key not in self.forms:
            self.note(f"Unknown form {key!r}")

    def faults(self, is_whole=True):
        """Only a whole walk can tell that something was left out."""
        faults = list(self.noted)
        if is_whole:
            faults += [f"Route {name!r} was never reached" for name in self.routes if name not in self.reached]
            faults += [
                f"Form {key!r} was never {'submitted' if key in self.met else 'met'}"
                for key in self.forms
                if key not in self.submitted
            ]
        return faults
