from console.rehearsals import drills, timelines
from console.rehearsals.models import Batch, Drill, MomentRequest
from console.work.tasks import register

moment = register(MomentRequest, timelines.compute_moment)
drill = register(Drill, drills.advance)
batch = register(Batch, drills.run_batch, parent=Drill)
