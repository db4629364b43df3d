"""The pages of snapshots and of live clusters."""
