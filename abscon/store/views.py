"""Every view: the store's stable surface. A change here needs a migration, even an empty one."""

from abscon.store.analysis_views import CAUSES, CHECKS, CLUSTERS, FITTED_MODELS, VOTES
from abscon.store.sample_views import EMBEDDINGS, QUESTIONS, RUNS, SAMPLES

VIEWS = (RUNS, QUESTIONS, SAMPLES, EMBEDDINGS, CHECKS, CAUSES, VOTES, CLUSTERS, FITTED_MODELS)
