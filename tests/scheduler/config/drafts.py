"""A draft as the tuning page keeps one."""

import msgspec
from msgspec import structs

import scheduler
from tests.scheduler.config.configs import GPUS


class Draft:
    def __init__(self, saved, cluster=GPUS):
        self.saved = self.setup = saved
        self.cluster, self.log = cluster, scheduler.EditLog(saved=saved)

    @property
    def controls(self):
        return {control.id: control for control in scheduler.controls(self.setup, self.cluster, log=self.log)}

    @property
    def values(self):
        return {name: control.value for name, control in self.controls.items()}

    def move(self, name, value):
        self._store(scheduler.edit(self.setup, {name: value}, self.cluster, log=self.log))

    def preset(self, name):
        self._store(scheduler.apply_preset(self.setup, name, self.cluster, log=self.log))

    def type(self, old, new, document=0):
        self.setup = typed(self.setup, old, new, document)

    def _store(self, setup):
        self.setup = setup
        self.log = msgspec.json.decode(msgspec.json.encode(self.log), type=scheduler.EditLog)


def typed(setup, old, new, document=0):
    documents = list(setup.documents)
    name, text = documents[document].name, documents[document].text
    assert old in text
    documents[document] = scheduler.Document(name, text.replace(old, new, 1))
    return structs.replace(setup, documents=tuple(documents))
