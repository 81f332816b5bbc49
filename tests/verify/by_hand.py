"""The pipeline's parts, for tests that judge a model made by hand."""

from symfactor.core.context import FitContext
from symfactor.core.judge.verdict import assess, judge
from symfactor.core.preparation import prepare
from symfactor.data.frames import frame_graph


def prepared(log, seed=0, **options):
    return prepare(log, frame_graph(log), None, None, FitContext(seed), **options)


def assessed(candidate, parts):
    return assess(candidate, "by hand", parts.data, parts.validation)


def verdict_on(assessment, parts, was_hurried=False):
    """The structure and the evidence."""
    return judge(assessment.candidate, [assessment], parts.data, parts.test, was_hurried, 60)
