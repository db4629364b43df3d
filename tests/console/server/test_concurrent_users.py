"""Many users at once, against a real server and its workers."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import samples
from tests.support.served import Api

USERS, MOVES = 20, 6
MAKE_USERS = f"""
from console.accounts.models import User
from console.accounts.services import create_token
for number in range({USERS}):
    print(create_token(actor=User.objects.create(username=f"user{{number}}", role="editor"), name="tests")[1])
"""


def test_twenty_users_moving_sliders_each_get_their_own_latest_answer(start_console):
    console = start_console()
    tokens = console.manage("shell", "--no-imports", "--verbosity=0", f"--command={MAKE_USERS}").split()
    clients = [Api(console.url, token) for token in tokens]
    snapshot = clients[0].upload(("dump.json", samples.TWO_NODES))
    profile = clients[0].create("profiles/", data={"name": "Ours"}, files={"files": ("config.yaml", samples.SPREAD)})
    ground = {"snapshot": snapshot["id"], "revision": profile["latest"]["id"], "page": "the same for all"}

    def slide(user):
        for move in range(MOVES):
            text = (samples.PACK, samples.SPREAD)[(user + move) % 2] + f"# move {move} of user {user}\n"
            documents = [{"name": "config.yaml", "text": text}]
            preview = clients[user].create("runs/preview/", json=ground | {"documents": documents})
        ended = clients[user].ended("runs", preview)
        return ended["state"], ended["created_by"], ended["summary"]["pending"]

    with ThreadPoolExecutor(USERS) as pool:
        answers = list(pool.map(slide, range(USERS)))

    # Even users end on SPREAD, which leaves the large pod pending.
    assert answers == [("done", f"user{user}", 1 - user % 2) for user in range(USERS)]
    assert "Traceback" not in console.log
