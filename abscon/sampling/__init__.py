"""Plans, schedules, back ends, the worker and the daemon."""
