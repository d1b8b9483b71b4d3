"""The local sampler. It knows nothing of the store. Start reading at `sampler.py`."""
