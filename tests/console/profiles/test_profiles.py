import io
import zipfile

import msgspec
import pytest

from console.errors import ConflictError
from console.profiles import exports, services
from console.profiles.models import Profile
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from tests.support.samples import PACK, SPREAD, file, first_revision, setup

VOLCANO = "actions: allocate\ntiers:\n- plugins:\n  - name: predicates\n"
QUEUE = "apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue\nmetadata: {name: lab}\nspec: {weight: 2}\n"


def test_a_change_adds_a_revision_and_no_change_does_not(editor):
    first = first_revision(editor)

    same = services.save_revision(actor=editor, profile=first.profile, setup=setup())
    second = services.save_revision(actor=editor, profile=first.profile, setup=setup(PACK), base=first)

    assert (same, second.number, second.previous, second.scheduler) == (first, 2, first, "kube-scheduler")
    with pytest.raises(ConflictError):
        first.save()


def test_a_colleagues_revision_is_not_undone_unawares(editor, approver):
    first = first_revision(editor)
    services.save_revision(actor=approver, profile=first.profile, setup=setup(PACK), base=first)

    with pytest.raises(ConflictError, match="approver has saved revision 2"):
        services.save_revision(actor=editor, profile=first.profile, setup=setup(SPREAD + "# note\n"), base=first)


def test_a_profile_keeps_to_its_scheduler(editor):
    with pytest.raises(InputError, match="for volcano"):
        services.save_revision(actor=editor, profile=first_revision(editor).profile, setup=setup(VOLCANO))


@pytest.mark.parametrize("text", ["tiers: [", VOLCANO + "\0", "#" * (4 * 2**20 + 1)], ids=["yaml", "nul", "size"])
def test_a_bad_config_names_its_file(editor, text):
    with pytest.raises(InputError) as refusal:
        first_revision(editor, text)

    assert (refusal.value.file, Profile.objects.count()) == ("config.yaml", 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_downloads_with_the_text_that_came_in(editor, encoding):
    text = SPREAD.replace("\n", "\r\n") + "# größer\r\n"
    documents = services.read_documents([file(text.encode(encoding), "mine.yaml")])

    profile = services.create_profile(actor=editor, name="Mine", setup=Setup(documents=documents))

    download = exports.download(profile.latest)
    assert (download.filename, download.content) == ("mine.yaml", text.encode())


def test_several_documents_download_as_a_zip(editor):
    documents = (Document("volcano.yaml", VOLCANO), Document("../queues.yaml", QUEUE))
    profile = services.create_profile(actor=editor, name="Mine", setup=Setup(documents=documents))

    archive = zipfile.ZipFile(io.BytesIO(exports.download(profile.latest).content))

    assert {name: archive.read(name).decode() for name in archive.namelist()} == {
        "volcano.yaml": VOLCANO,
        "queues.yaml": QUEUE,
    }


def test_a_diff_shows_text_and_flags():
    after = msgspec.structs.replace(setup(PACK), flags={"v": "2"})

    changed = [line for line in exports.diff(setup(), after).splitlines() if line[0] in "+-" and line[1] not in "+-"]

    assert changed == [
        "-        type: LeastAllocated  # the emptiest node wins",
        "+        type: MostAllocated  # the emptiest node wins",
    ]
    assert "+--v=2\n" in exports.diff(setup(), after)
    assert exports.diff(after, after) == ""
