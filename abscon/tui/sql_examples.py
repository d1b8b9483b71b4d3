"""Queries to start from. `:run` stands for the chosen run's name."""

EXAMPLES = {
    "Some samples": """\
SELECT question_id, temperature, answer, gold, rationale
FROM samples WHERE run = :run LIMIT 200""",
    "By temperature": """\
SELECT temperature, count(*) AS samples,
  round(100 * avg(correct), 1) AS accuracy
FROM samples WHERE run = :run GROUP BY 1""",
    "Hardest questions": """\
SELECT question_id, correct_samples, gold, question
FROM questions WHERE run = :run
ORDER BY correct_samples LIMIT 50""",
    "Sure but wrong": """\
SELECT question_id, answer, gold, support
FROM votes WHERE run = :run AND method = 'majority'
  AND score = 0 ORDER BY support DESC""",
    "Commonest slips": """\
SELECT evidence, count(*) AS times FROM causes
WHERE run = :run AND slips > 0
GROUP BY 1 ORDER BY 2 DESC LIMIT 50""",
    "Causes by type": """\
SELECT type, cause, count(*) AS samples
FROM causes WHERE run = :run
GROUP BY 1, 2 ORDER BY 1, 3 DESC""",
    "Length and truth": """\
SELECT tokens / 20 * 20 AS from_tokens, count(*) AS n,
  round(100 * avg(correct), 1) AS accuracy
FROM samples WHERE run = :run GROUP BY 1""",
    "Cluster accuracy": """\
SELECT featurizer, masked, cluster, count(*) AS n,
  round(100 * avg(correct), 1) AS accuracy
FROM clusters WHERE run = :run GROUP BY 1, 2, 3""",
}


def for_run(query: str, run: str) -> str:
    return query.replace(":run", "'" + run.replace("'", "''") + "'")
