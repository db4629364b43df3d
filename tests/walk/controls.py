"""Filling a form as a person does: only through controls that can be seen."""

from tests.support.editor import type_into


class MissingControlError(Exception):
    pass


def fill(form, name, value):
    """`name` is the control's name or id.

    A select takes part of an option's text. A checkbox takes a bool, which also stands for all of a group, and a group
    takes a list with part of each label to tick. A file input takes a pair of a file's name and its bytes.
    """
    controls = form.locator(f':is([name="{name}"], [id="{name}"]):not([type=hidden])')
    if not controls.count():
        raise MissingControlError(f"it has no control {name!r}")
    control = controls.first
    for section in control.locator("xpath=ancestor::details[not(@open)]/summary").element_handles():
        section.click()
    if not control.is_visible():
        raise MissingControlError(f"its control {name!r} cannot be seen")
    kind = control.evaluate("control => control.matches('textarea.code') ? 'code' : control.type")
    if kind == "code":
        type_into(control, value)
    elif kind == "file":
        control.set_input_files({"name": value[0], "mimeType": "text/plain", "buffer": value[1]})
    elif kind == "select-one":
        control.select_option(index=_index(control.locator("option").all_text_contents(), value, name))
    elif isinstance(value, bool):
        for box in controls.all():
            box.set_checked(value)
    elif isinstance(value, list):
        labels = controls.evaluate_all("boxes => boxes.map(box => box.labels[0].textContent)")
        for text in value:
            controls.nth(_index(labels, text, name)).check()
    else:
        control.fill(value)


def _index(labels, text, name):
    for index, label in enumerate(labels):
        if text in label:
            return index
    raise MissingControlError(f"its control {name!r} does not offer {text!r}")
