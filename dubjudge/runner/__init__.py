"""Running many tasks in order: in this process, in local workers, or on a Ray cluster."""
