"""The paper's linking rule."""

from collections.abc import Sequence

from .examples import Link, tagged


def nearest_links(tags: Sequence[str]) -> list[Link]:
    """Pairs each exam and each result of a sentence with the nearest of the other kind, counted in tokens.

    The paper leaves ties open. They go to the pair whose exam comes first, the usual order.
    """
    results, exams = tagged(tags, "result"), tagged(tags, "exam")
    if not (results and exams):
        return []
    links = [min(((result, exam) for exam in exams), key=_distance) for result in results]
    links += [min(((result, exam) for result in results), key=_distance) for exam in exams]
    return list(dict.fromkeys(links))


def _distance(link: Link) -> tuple[int, bool]:
    result, exam = link
    return max(result.start - exam.stop, exam.start - result.stop), exam.start > result.start
