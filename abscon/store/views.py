"""Every view: the store's stable surface. A change here needs a migration, even an empty one."""

from abscon.store.sample_views import EMBEDDINGS, QUESTIONS, RUNS, SAMPLES

VIEWS = (RUNS, QUESTIONS, SAMPLES, EMBEDDINGS)
