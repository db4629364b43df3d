"""What would place a pending pod or gang, and which weight would send a placed pod to another node."""
