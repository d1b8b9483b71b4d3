"""Sample chain-of-thought rationales once; vote, cluster and diagnose them for ever."""
