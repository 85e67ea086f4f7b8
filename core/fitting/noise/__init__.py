"""The law of the errors: the target's own values, its link, the local level, and the mixture with faults."""
