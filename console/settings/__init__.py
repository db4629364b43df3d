"""The console's settings. All that an operator may change comes from the environment: see docs/deployment.md."""

from console.settings.application import *  # noqa: F403
from console.settings.clusters import *  # noqa: F403
from console.settings.limits import *  # noqa: F403
from console.settings.security import *  # noqa: F403
from console.settings.storage import *  # noqa: F403
