import re
from html import unescape

from console.rehearsals import services, tasks
from console.work.services import cancel


def test_a_cancelled_drill_ranks_what_it_had_rehearsed_and_starts_again_alike(site, editor, inputs):
    drill = services.start_drill(actor=editor, seed=5, **inputs)
    tasks.drill(str(drill.pk))
    batch = drill.batches.first()
    tasks.batch(str(batch.pk))
    cancel(actor=editor, row=drill)

    page = " ".join(site.get(drill.get_absolute_url()).text.split())

    assert "was cancelled after 1 of its 4 failures" in page
    assert f">{next(iter(batch.targets))}</a>" in page
    assert "Leave a job down" not in page
    again = site.get(unescape(re.search('href="([^"]*)"> Start another', page)[1])).context["form"].initial
    assert (again["seed"], again["by"], again["snapshot"]) == ("5", "node", str(drill.snapshot_id))
