"""Limits on sizes, rates and durations. docs/deployment.md lists them."""

from console.settings.environment import number

MAX_UPLOAD_BYTES: int = int(number("WEIGHBRIDGE_MAX_UPLOAD_MIB", 2048) * 2**20)
MAX_TEXT_BYTES = 4 * 2**20
"""For one config document or scenario."""
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * MAX_TEXT_BYTES
DATA_UPLOAD_MAX_NUMBER_FILES = 100
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
REQUESTS_PER_MINUTE: int = int(number("WEIGHBRIDGE_REQUESTS_PER_MINUTE", 3000))

LEASE_SECONDS: float = number("WEIGHBRIDGE_LEASE_SECONDS", 60)
MAX_ATTEMPTS = 3
WORK_SECONDS: float = number("WEIGHBRIDGE_WORK_SECONDS", 3600)
"""For one attempt at one row. 0 is no limit."""
STUDY_SECONDS: float = number("WEIGHBRIDGE_STUDY_SECONDS", 24 * 3600)
"""For a whole study or drill. 0 is no limit."""
DATABASE_SECONDS: float = number("WEIGHBRIDGE_DATABASE_SECONDS", 30)
"""For PostgreSQL's answer to one statement. 0 is no limit."""
PREVIEW_SECONDS = 3600
CHECKPOINT_BYTES: int = int(number("WEIGHBRIDGE_CHECKPOINT_MIB", 2048) * 2**20)
"""For the checkpoints that one preview worker keeps of a run. With 0 it keeps none."""
