"""The parts of Volcano that act as time passes: shuffle, and MindCluster's fault rescheduling."""
