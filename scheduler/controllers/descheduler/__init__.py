"""The Kubernetes descheduler (kubernetes-sigs/descheduler 0.36), and the one in CCE's Volcano add-on."""
