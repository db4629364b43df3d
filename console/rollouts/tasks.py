from console.rollouts import execution, preparation, watcher
from console.rollouts.models import ChangeRequest, Check, Rollout
from console.work.tasks import register

prepare = register(ChangeRequest, preparation.prepare)
write = register(Rollout, execution.write)
check = register(Check, watcher.check)
