"""What can be said of a rationale's soundness without knowing the right answer."""

SIGNALS = ("steps", "slips", "ungrounded", "not_last_result", "repeats_given", "negative")
