"""What is kept of each kind that makes pods. Some of these kinds are not read yet."""

import re
from typing import Any

from scheduler.snapshot.redaction.filters import PRESENT, Filter, each_value, keys_where, only
from scheduler.snapshot.redaction.metadata import (
    CONDITIONS,
    METADATA,
    bears_on_scheduling,
    keep_annotations,
    kind,
    task_groups,
)
from scheduler.snapshot.redaction.pods import (
    CLAIM_SPEC,
    CLAIM_TEMPLATE,
    PLACEMENT,
    POD_TEMPLATE,
    VOLUME,
    keep_container,
)
from scheduler.snapshot.workloads.plans import TASK_GROUPS

_REPLICATED = kind(
    spec=only(
        "replicas selector minReadySeconds paused strategy updateStrategy progressDeadlineSeconds"
        " podManagementPolicy ordinals persistentVolumeClaimRetentionPolicy",
        template=POD_TEMPLATE,
        volumeClaimTemplates=CLAIM_TEMPLATE,
    ),
    status=only(
        "replicas readyReplicas availableReplicas updatedReplicas terminatingReplicas currentRevision updateRevision"
        " desiredNumberScheduled currentNumberScheduled numberReady",
        conditions=CONDITIONS,
    ),
)

_JOB_SPEC = only(
    "parallelism completions completionMode selector suspend managedBy activeDeadlineSeconds ttlSecondsAfterFinished"
    " backoffLimit backoffLimitPerIndex maxFailedIndexes podFailurePolicy podReplacementPolicy successPolicy"
    " scheduling",
    template=POD_TEMPLATE,
)
_JOB_TEMPLATE = only(metadata=METADATA, spec=_JOB_SPEC)
_JOB_STATUS = only(
    "active ready terminating succeeded failed completedIndexes failedIndexes uncountedTerminatedPods"
    " startTime completionTime replicaStatuses restarts restartsCountTowardsMax replicatedJobsStatus terminalState",
    conditions=CONDITIONS,
)
_SCHEDULE = "schedule timeZone suspend concurrencyPolicy startingDeadlineSeconds"


def _names_only(plugins: dict[str, Any]) -> None:
    """The arguments of a Volcano Job's `ssh` plugin hold a private key."""
    plugins.update({name: [] for name in plugins})


_VOLCANO_JOB_SPEC = only(
    "schedulerName queue priorityClassName minAvailable minSuccess maxRetry policies networkTopology"
    " runningEstimate ttlSecondsAfterFinished",
    plugins=_names_only,
    tasks=only(
        "name replicas minAvailable maxRetry policies topologyPolicy partitionPolicy dependsOn", template=POD_TEMPLATE
    ),
    volumes=only("volumeClaimName", volumeClaim=CLAIM_SPEC),
)
_VOLCANO_JOB_STATUS = only(
    "minAvailable pending running succeeded failed terminating unknown retryCount version taskStatusCount",
    state=only("phase reason lastTransitionTime"),
    conditions=CONDITIONS,
)

_ROLES = each_value(only("replicas restartPolicy", template=POD_TEMPLATE))
_TRAINING_JOB = kind(
    spec=only(
        "runPolicy schedulerName successPolicy slotsPerWorker launcherCreationPolicy runLauncherAsWorker",
        elasticPolicy=only("minReplicas maxReplicas maxRestarts"),
        replicaSpecs=_ROLES,
        **{f"{name}ReplicaSpecs": _ROLES for name in ("pytorch", "mpi", "tf", "xgb", "paddle", "jax")},
    ),
    status=_JOB_STATUS,
)

_JOB_SET_SPEC = only(
    "suspend managedBy successPolicy failurePolicy startupPolicy ttlSecondsAfterFinished",
    replicatedJobs=only("name groupName replicas dependsOn", template=_JOB_TEMPLATE),
    volumeClaimPolicies=only("retentionPolicy", templates=CLAIM_TEMPLATE),
)
_TRAINING_RUNTIME = kind(
    spec=only(
        "podGroupPolicy",
        mlPolicy=only("numNodes", torch=only("numProcPerNode"), mpi=only("numProcPerNode runLauncherAsNode")),
        template=only(metadata=METADATA, spec=_JOB_SET_SPEC),
    )
)
_TRAIN_JOB_SPEC = only(
    "runtimeRef suspend managedBy labels",
    annotations=keep_annotations,
    trainer=only("image numNodes numProcPerNode resourcesPerNode"),
    initializer=each_value(PRESENT),
    podTemplateOverrides=only(
        "targetJobs", metadata=METADATA, spec=only(f"{PLACEMENT} schedulingGates", volumes=VOLUME)
    ),
)

_RAY_CLUSTER_SPEC = only(
    "suspend managedBy enableInTreeAutoscaling",
    autoscalerOptions=only("resources idleTimeoutSeconds upscalingMode"),
    headGroupSpec=only("labels", template=POD_TEMPLATE),
    workerGroupSpecs=only(
        "groupName replicas minReplicas maxReplicas numOfHosts suspend idleTimeoutSeconds scaleStrategy"
        " labels priority",
        template=POD_TEMPLATE,
    ),
)
_RAY_JOB_SPEC = only(
    "clusterSelector submissionMode suspend managedBy backoffLimit activeDeadlineSeconds shutdownAfterJobFinishes"
    " ttlSecondsAfterFinished preRunningDeadlineSeconds deletionStrategy",
    rayClusterSpec=_RAY_CLUSTER_SPEC,
    submitterPodTemplate=POD_TEMPLATE,
)
_RAY_STATUS = only(
    "state jobStatus jobDeploymentStatus serviceStatus rayClusterName startTime endTime succeeded failed",
    conditions=CONDITIONS,
)

_SPARK_SETTING = re.compile(
    r"spark\.(?:(?:driver|executor)\.(?:cores|instances|memory|memoryOverhead|memoryOverheadFactor|pyspark\.memory"
    r"|resource\.gpu\.(?:amount|vendor))|memory\.offHeap\.(?:enabled|size)"
    r"|dynamicAllocation\.(?:enabled|(?:initial|min|max)Executors)"
    r"|kubernetes\.(?:memoryOverheadFactor|(?:(?:driver|executor)\.)?"
    r"(?:request\.cores|limit\.cores|scheduler\.name|node\.selector\..+|label\..+|annotation\.(?P<annotation>.+))))"
)


def _is_spark_setting(key: str) -> bool:
    found = _SPARK_SETTING.fullmatch(key)
    return bool(found and (not found["annotation"] or bears_on_scheduling(found["annotation"])))


def _keep_spark_conf(conf: dict[str, Any]) -> None:
    keys_where(_is_spark_setting)(conf)
    conf |= {key: task_groups(text) for key, text in conf.items() if key.endswith(TASK_GROUPS) and type(text) is str}


_SPARK_POD = only(
    f"{PLACEMENT} cores coreRequest coreLimit memory memoryLimit memoryOverhead gpu instances image labels"
    " hostNetwork terminationGracePeriodSeconds",
    annotations=keep_annotations,
    initContainers=keep_container,
    sidecars=keep_container,
    template=POD_TEMPLATE,
)
_SPARK_SPEC = only(
    "type mode image sparkVersion suspend memoryOverheadFactor nodeSelector batchScheduler batchSchedulerOptions"
    " dynamicAllocation restartPolicy driverPodDisruptionBudget",
    sparkConf=_keep_spark_conf,
    driver=_SPARK_POD,
    executor=_SPARK_POD,
    volumes=VOLUME,
)
_SPARK_STATUS = only("executionAttempts terminationTime", applicationState=only("state"))

WORKLOADS: dict[tuple[str, str], Filter] = {
    ("", "ReplicationController"): _REPLICATED,
    **{("apps", name): _REPLICATED for name in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")},
    ("batch", "Job"): kind(spec=_JOB_SPEC, status=_JOB_STATUS),
    ("batch", "CronJob"): kind(spec=only(_SCHEDULE, jobTemplate=_JOB_TEMPLATE)),
    ("batch.volcano.sh", "Job"): kind(spec=_VOLCANO_JOB_SPEC, status=_VOLCANO_JOB_STATUS),
    ("batch.volcano.sh", "CronJob"): kind(
        spec=only(_SCHEDULE, jobTemplate=only(metadata=METADATA, spec=_VOLCANO_JOB_SPEC))
    ),
    ("mindxdl.gitee.com", "AscendJob"): _TRAINING_JOB,
    **{("kubeflow.org", f"{name}Job"): _TRAINING_JOB for name in ("PyTorch", "MPI", "TF", "XGBoost", "Paddle", "JAX")},
    ("trainer.kubeflow.org", "TrainJob"): kind(spec=_TRAIN_JOB_SPEC, status=_JOB_STATUS),
    ("trainer.kubeflow.org", "TrainingRuntime"): _TRAINING_RUNTIME,
    ("trainer.kubeflow.org", "ClusterTrainingRuntime"): _TRAINING_RUNTIME,
    ("jobset.x-k8s.io", "JobSet"): kind(spec=_JOB_SET_SPEC, status=_JOB_STATUS),
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): kind(
        spec=only(
            "replicas startupPolicy rolloutStrategy",
            leaderWorkerTemplate=only(
                "size restartPolicy subGroupPolicy persistentVolumeClaimRetentionPolicy",
                leaderTemplate=POD_TEMPLATE,
                workerTemplate=POD_TEMPLATE,
                volumeClaimTemplates=CLAIM_TEMPLATE,
            ),
        ),
        status=only("replicas readyReplicas updatedReplicas", conditions=CONDITIONS),
    ),
    ("ray.io", "RayCluster"): kind(spec=_RAY_CLUSTER_SPEC, status=_RAY_STATUS),
    ("ray.io", "RayJob"): kind(spec=_RAY_JOB_SPEC, status=_RAY_STATUS),
    ("ray.io", "RayService"): kind(
        spec=only("suspend managedBy", rayClusterConfig=_RAY_CLUSTER_SPEC), status=_RAY_STATUS
    ),
    ("sparkoperator.k8s.io", "SparkApplication"): kind(spec=_SPARK_SPEC, status=_SPARK_STATUS),
    ("sparkoperator.k8s.io", "ScheduledSparkApplication"): kind(spec=only(_SCHEDULE, template=_SPARK_SPEC)),
}
