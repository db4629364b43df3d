"""Every form of the console, with valid input and the effect that it must have.

A key is "page > target: button", in route names. The page is left out for a form in the header or a dialog, and the
target where it is the page. A form with no button goes by its first control, in brackets. The search form of the
shared table has one key for all pages. The walk prints the key of any form that is missing here. Add its entry, and a
line that submits it in journeys.py.
"""

from typing import NamedTuple

from tests.support import samples
from tests.support.served import PASSWORD
from tests.walk import data
from tests.walk.data import long_name
from tests.walk.visitor import Form

NEW_PASSWORD = "another password for tests"
SEARCH = Form(hides="Nothing matches")
"""It is submitted on a page that a search has emptied: see `journeys.search`."""


def password(text):
    return {"password": text, "again": text}


ACCOUNTS = {
    "setup: Create and sign in": Form({"username": "ada", **password(PASSWORD)}, lands="home"),
    "login: Sign in": Form({"username": "ada", "password": PASSWORD}, lands="home"),
    "login > /sso/oidc/sso/login/: Sign in with SSO": Form(lands="waiting"),
    "logout: Sign out": Form(lands="login", opener="ada"),
    "session: Sign in": Form({"password": PASSWORD}, shows="Your new token"),
    "/sso/oidc/sso/login/: Sign in with SSO": Form(shows="Your new token"),
    "tokens: Not now": Form(shows="this was not sent", is_refusal=True),
    "password: Save": Form({"current": PASSWORD, **password(PASSWORD)}, shows="Your password is changed"),
    "user-new: Save": Form(
        {"username": "c" * 150, "email": "cy@example.com", "role": "Viewer", **password(PASSWORD)},
        shows="cy@example.com Viewer",
    ),
    "user: Save": Form({"role": "Editor"}, shows="cy@example.com Editor"),
    "user-password: Save": Form(password(NEW_PASSWORD), shows="has a new password"),
    "users > user-admission: Admit as viewer": Form(shows="can now sign in"),
    "users > user-admission: Decline": Form(shows="is declined"),
    "tokens: Make a token": Form({"name": long_name("Nightly"), "days": "In a year"}, shows="Your new token"),
    "tokens > token-revoke: Revoke": Form(shows="The token is revoked", hides="Nightly"),
    "audit: Search": SEARCH,
    "any table: Search": SEARCH,
}

SNAPSHOTS = {
    "snapshot-new: Upload": Form(
        {"uploads": ("dump.json", data.DUMP), "name": "Uploaded"}, lands="snapshot", shows="Pods pending 2"
    ),
    "snapshot-rename: Save": Form({"name": long_name("Renamed")}, lands="snapshot", shows="Renamed"),
    "snapshot > snapshot-import: Tune the stock config": Form(lands="tune", shows="Pods placed"),
    "snapshot > snapshot-import: Import and tune": Form(lands="tune", shows="Pods placed"),
    "snapshot-delete: Delete": Form(shows="The snapshot is deleted"),
}

PROFILES = {
    "profile-new: Add the profile": Form(
        {"name": "Imported", "text": samples.SPREAD}, lands="profile", shows="Imported"
    ),
    "profile-default: Add the profile": Form({"name": "Stock", "default": "yunikorn"}, lands="profile", shows="Stock"),
    "profile-edit: Save": Form(
        {"name": long_name("Spread"), "description": long_name("Ours")}, lands="profile", shows="Spread w"
    ),
    "profile-history: (from)": Form({"from": "r2"}, shows="The two are the same"),
    "profile-effective: (revision)": Form({"revision": "Revision 1"}, shows="LeastAllocated", hides="MostAllocated"),
    "profile-delete: Delete": Form(shows="The profile is deleted"),
    "tune: (snapshot)": Form({"snapshot": "Idle"}, shows="Nothing waits for this scheduler"),
    "tune: (measure)": Form({"measure": "Memory"}, shows="2Gi of 8Gi"),
    "tune: Save revision": Form(
        {"message": long_name("Pack")}, shows="Saved as revision 2", opener="Save as a revision"
    ),
    "tune > scenario-afresh: Reschedule all": Form(lands="tune", shows="Pods placed 1"),
    "tune > scenario-begin: Add a workload": Form(lands="scenario-begin"),
}


class Step(NamedTuple):
    added: Form
    edited: Form


def step(inputs, shows, change, then_shows):
    return Step(Form(inputs, shows=shows), Form(change, shows=then_shows))


A, B = data.NODE_A, data.NODE_B
STEPS = {
    "workload": step({"name": "typed", "cpu": "500m", "labels": "app=web"}, "typed", {"name": "edited"}, "edited"),
    "manifests": step({"text": data.POD}, "pasted", {"text": data.POD.replace("pasted", "other")}, "lab/other"),
    "clone": step({"workload": "lab/old", "copies": "2"}, "2 like lab/old", {"copies": "4"}, "4 like lab/old"),
    "afresh": step({"workloads": ["lab/old"]}, "Reschedule lab/old", {"everything": True}, "all that can move"),
    "add-nodes": step({"like": A, "count": "3"}, f"3 like {A}", {"like": B}, f"3 like {B}"),
    "remove-nodes": step({"nodes": [B]}, f"Remove node {B}", {"nodes": True}, f"Remove node {A}"),
    "usage": step({"nodes": [A], "cpu": "41", "memory": "20"}, "CPU 41%", {"cpu": "42"}, "CPU 42%"),
    "node-event": step({"target": A, "at": "7m"}, "At 7m fail", {"action": "Is cordoned"}, "At 7m cordon"),
    "device-fault": step({"target": A, "at": "8m"}, "device 0 of", {"device": "1"}, "device 1 of"),
    "workload-event": step({"workload": "lab/old", "at": "9m"}, "At 9m finish", {"action": "Crashes"}, "At 9m crash"),
    "restart": step({"at": "10m"}, "At 10m restart", {"at": "11m"}, "At 11m restart"),
    "descheduler": step({"interval": "12m"}, "every 12m", {"interval": "2m"}, "every 2m"),
    "trace": step({"file": ("jobs.csv", data.TRACE.encode())}, "1 job", {"text": f"{data.TRACE}b,5,60,1\n"}, "2 jobs"),
    "clock": step({"until": "1h"}, "after 1h", {"until": "13m"}, "after 13m"),
}
"""The forms of a scenario's steps share their routes, and differ by the slug in the URL."""
NARROW = Form({"q": "0-0-1"}, shows=A, hides=B)

SCENARIOS = {
    "scenarios > scenario-afresh: Reschedule all": Form(lands="scenario"),
    "scenario-new: Save": Form({"name": long_name("Rehearsal")}, lands="scenario", shows="Rehearsal"),
    "scenario-begin: Save as a scenario": Form(),
    "scenario-begin: Narrow": NARROW,
    "scenario-add: Add this step": Form(lands="scenario"),
    "scenario-add: Narrow": NARROW,
    "scenario-edit: Save this step": Form(lands="scenario"),
    "scenario-edit: Narrow": NARROW,
    "scenario-edit > scenario-add: Add as a new step": Form(lands="scenario", shows="Add nodes"),
    "scenario-text: Save": Form({"text": "version: 1\nuntil: 17m\n"}, lands="scenario", shows="17m"),
    "scenario > scenario-remove: Remove": Form(hides="13m"),
    "scenario-delete: Delete": Form(shows="The scenario is deleted"),
}

TRIED = Form(lands="trial", shows="Before and after")
MAP_OF_MEMORY = Form({"measure": "Memory"}, shows="Gi of ")
CANCELLED = Form(shows="was cancelled")

RUNS = {
    "run-new: Start the run": Form({"seed": "1"}, lands="run", shows="seed 1"),
    "run: (measure)": MAP_OF_MEMORY,
    "run-timeline: Show": Form({"q": "pretrain", "from": "1m", "to": "10m"}, hides="Nothing matches"),
    "run-timeline: (resource)": Form({"resource": "Memory"}, shows="Memory (Gi)"),
    "run-moment: Show": Form({"at": "3m"}, shows="At 3m"),
    "run-moment: (measure)": Form({"measure": "Memory"}, shows="of 1.5Ti"),
    "run-pod: Ask": Form({"q": data.NODE_A}, shows=f"{data.NODE_A} is feasible, and ranks 2"),
    "run-pod > run-ask: Find the weight": Form({"node": data.NODE_A}, lands="question", shows="done"),
    "run-pod > run-ask: What would place it?": Form(lands="question", shows="Changes that place it"),
    "question > question-try: Try it": TRIED,
    "question-cancel: Cancel": CANCELLED,
    "run-cancel: Cancel the run": CANCELLED,
    "run-delete: Delete": Form(shows="The run is deleted"),
}

EXAMPLES = {
    "home > example-open: Open the example": Form(lands="tune", shows="Pods placed"),
    "home > example-run: See the problem": Form(lands="example", shows="The problem"),
    "example > example-run: Run it": Form(shows="Open the whole run"),
    "example > example-prove: Prove it": Form(shows="proved"),
    "example > run-try: Try it": TRIED,
    "run > run-try: Try it": TRIED,
    "run-findings > run-try: Try it": TRIED,
    "run-timeline > run-try: Try it": TRIED,
    "revision-try: Try it": TRIED,
    "trial-save: Save as a revision": Form(shows="The cured config is revision"),
}

DRILLS = {
    "drill-new: Start the drill": Form({"by": "Each node"}, lands="drill"),
    "drill-failure: Run it for its timeline": Form(lands="run-timeline"),
    "drill-cancel: Cancel the drill": CANCELLED,
    "drill-delete: Delete": Form(shows="The drill is deleted"),
}

STUDIES = {
    "study-compare: Compare": Form({"seeds": "2"}, lands="study"),
    "study-search: Search": Form(
        {"objective": "Pods pending", "trials": "6"}, lands="study", shows="3 before, 0 after"
    ),
    "study-capacity: Ask": Form(
        {"asked": "How many more copies", "manifests": data.POD}, lands="study", shows="Runs that show it"
    ),
    "study > study-save: Save as a revision": Form(shows="is saved as revision"),
    "study > study-save: Save, and request the change": Form(lands="change-new"),
    "study > study-repeat: Open the run": Form(lands="run", shows="Pods placed"),
    "study-cancel: Cancel the study": CANCELLED,
    "study-delete: Delete": Form(shows="The study is deleted"),
    "suite-new: Save": Form({"name": "Nightly", "scenarios": ["Quiet"]}, lands="suite", shows="Quiet"),
    "suite-edit: Save": Form({"name": long_name("Weekly")}, lands="suite", shows="Weekly"),
    "suite-delete: Delete": Form(shows="The suite is deleted"),
}

ROLLED_OUT = Form(lands="rollout", shows="Status written")
ROLLED_BACK = Form(lands="rollout", shows="is as it was before the change")

CLUSTERS = {
    "cluster-new: Add cluster": Form({"name": "Lab"}, lands="cluster", shows="last captured"),
    "cluster-edit: Save": Form({"name": long_name("Production")}, lands="cluster", shows="Production"),
    "cluster-capture: Capture now": Form(shows="3 nodes"),
    "cluster-run: Capture and run": Form(lands="run", shows="Pods placed"),
    "cluster > snapshot-import: Import as a profile": Form(lands="tune", shows="Pods placed"),
    "cluster-remove: Remove": Form(shows="The cluster is removed"),
    "change-new: Request the change": Form({"cluster": "Production", "reason": long_name("Why")}, shows="Evidence"),
    "change > change-review: Add the comment": Form({"text": long_name("Seen")}, shows="ada commented"),
    "change > change-review: Approve": Form({"text": "Agreed"}, shows="ben approved"),
    "change > change-review: Reject": Form({"text": "Not this week"}, shows="ben rejected"),
    "change > change-cite: Cite it": Form(shows="cited", hides="Cite it"),
    "change > run-try: Try it": TRIED,
    "trial > run-try: Try it": Form(lands="trial", shows="Before and after", hides="New findings after the cure"),
    "change-withdraw: Withdraw": Form(shows="withdrawn"),
    "change > change-roll-out: Roll out": ROLLED_OUT,
    "change > change-roll-back: Roll back": ROLLED_BACK,
    "rollout > change-roll-back: Roll back": ROLLED_BACK,
    "change > change-roll-out: Try the rollout again": ROLLED_OUT,
    "rollout > change-roll-out: Try the rollout again": ROLLED_OUT,
    "change-roll-out: Roll out": ROLLED_OUT,
    "change-roll-back: Roll back": ROLLED_BACK,
    "rollout > rollout-watch: Check now": Form(shows="reloaded"),
}

FORMS = ACCOUNTS | SNAPSHOTS | PROFILES | SCENARIOS | RUNS | EXAMPLES | DRILLS | STUDIES | CLUSTERS
