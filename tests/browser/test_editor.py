import pytest
from playwright.sync_api import expect

from tests.support import samples
from tests.support.editor import editor_of, marked_line, shown_text, type_into

BROKEN = "actions: allocate\ntiers:\n- plugins:\n  - name: gang\n\t- name: drf\n"
EDITOR = "/static/weighbridge/editor.js"


@pytest.fixture
def config(tab):
    tab.goto("/profiles/new/")
    tab.get_by_label("Name", exact=True).fill("Edited")
    field = tab.get_by_label("Paste the config")
    editor_of(field)
    return field


def test_only_a_page_with_code_fetches_the_editor(tab):
    fetched = []
    tab.on("request", lambda request: fetched.append(request.url.rpartition("/")[2]))

    tab.goto("/runs/", wait_until="networkidle")
    assert "ace.js" not in fetched

    tab.evaluate("document.querySelector('main').innerHTML = '<textarea class=code aria-label=Late>a: 1</textarea>'")
    assert shown_text(tab.get_by_label("Late")) == "a: 1"


def test_pasted_crlf_text_is_numbered_highlighted_and_saved(tab, config):
    type_into(config, samples.SPREAD.replace("\n", "\r\n"))

    expect(config).to_have_value(samples.SPREAD)
    expect(editor_of(config).locator(".ace_gutter-cell")).to_have_count(samples.SPREAD.count("\n") + 1)
    expect(editor_of(config).locator(".ace_tag").first).to_be_visible()
    tab.get_by_role("button", name="Add the profile").click()
    expect(tab.locator(".numbered span")).to_have_text(samples.SPREAD.splitlines())


def test_highlighting_follows_what_is_pasted(tab, config):
    certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
    for text, keys in (('{\n"tiers": []\n}', ['"tiers"']), (certificate, []), ('{\n"a": 1}', ['"a"'])):
        type_into(config, text)

        expect(config).to_have_value(text)
        expect(editor_of(config).locator(".ace_variable")).to_have_text(keys)


def test_the_keyboard_passes_through_it(tab, config):
    tab.get_by_label("Name", exact=True).press("Tab")
    expect(tab.get_by_role("textbox", name="Paste the config")).to_be_focused()

    tab.keyboard.type('a: ["b"')
    tab.keyboard.press("Tab")

    expect(tab.get_by_label("Or choose files")).to_be_focused()
    expect(config).to_have_value('a: ["b"')
    tab.get_by_text("Paste the config").click()
    expect(tab.get_by_role("textbox", name="Paste the config")).to_be_focused()


def test_an_error_marks_its_line_and_leads_to_it(tab, config):
    type_into(config, BROKEN)
    tab.get_by_role("button", name="Add the profile").click()

    expect(marked_line(config)).to_have_text("5")
    tab.get_by_role("button", name="Go to line 5").click()
    tab.keyboard.press("Backspace")

    expect(config).to_have_value(BROKEN.replace("\t", ""))
    expect(marked_line(config)).to_have_count(0)


def test_an_error_in_an_upload_marks_no_pasted_line(tab, config):
    type_into(config, samples.SPREAD)
    upload = {"name": "queues.yaml", "mimeType": "text/yaml", "buffer": BROKEN.encode()}
    tab.get_by_label("Or choose files").set_input_files(upload)
    tab.get_by_role("button", name="Add the profile").click()

    expect(tab.locator("form .alert-danger")).to_contain_text("queues.yaml: line 5")
    editor_of(config)
    expect(tab.get_by_role("button", name="Go to line")).to_have_count(0)


def test_it_follows_its_text_areas_attributes(tab, config):
    config.evaluate("field => Object.assign(field, {required: true, placeholder: 'tiers: ...'})")
    expect(editor_of(config).locator(".ace_placeholder")).to_have_text("tiers: ...")

    tab.get_by_role("button", name="Add the profile").click()
    expect(config).to_be_focused()
    tab.keyboard.type("abc")
    expect(tab.get_by_role("textbox", name="Paste the config")).to_be_focused()
    assert shown_text(config) == "abc"

    config.evaluate("field => { field.readOnly = true }")
    tab.keyboard.type("d")
    assert shown_text(config) == config.input_value() == "abc"


def test_text_set_by_a_script_keeps_the_cursor_and_fires_nothing(tab, config):
    type_into(config, "weight: 1\nlast")
    config.evaluate("field => field.addEventListener('input', () => (field.dataset.heard = 'yes'))")

    config.evaluate("async (field, url) => (await import(url)).setText(field, 'weight: 100\\r\\nlast')", EDITOR)

    assert (shown_text(config), config.get_attribute("data-heard")) == ("weight: 100\nlast", None)
    tab.keyboard.type("!")
    expect(config).to_have_value("weight: 100\nlast!")
    expect(config).to_have_attribute("data-heard", "yes")
