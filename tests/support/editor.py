"""Using a code editor as a person does. `field` locates its text area, as `page.get_by_label("YAML")` does."""


def editor_of(field):
    editor = field.locator("xpath=following-sibling::*[1][contains(@class, 'ace_editor')]")
    editor.wait_for()
    return editor


def type_into(field, text):
    """Replaces the text, as a paste would, and leaves the focus in the editor."""
    editor_of(field).click()
    keyboard = field.page.keyboard
    keyboard.press("ControlOrMeta+a")
    if text:
        keyboard.insert_text(text)
    else:
        keyboard.press("Delete")


def shown_text(field):
    """What the editor holds, which should be the field's value."""
    return editor_of(field).evaluate("host => ace.edit(host).getValue()")


def marked_line(field):
    """The locator of the line number that an error has marked."""
    return editor_of(field).locator(".ace_gutter-cell.editor-cited")
