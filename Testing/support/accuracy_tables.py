"""The model card's tables, from accuracies by kind of scan and by case."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from slenderseg.cartilage.anatomy import number_of
from slenderseg.cartilage.checks import UNSURE_EXTENT

PLAIN = "as scanned"
ROUGH_MM = 2
BANDS = (0, 0.5, 0.8, 0.9, 1.01)
LAXER_BARS = (0.65, 0.6, 0.5)


def print_tables(accuracies):
    for table in (_scans, _sizes, _kinds, _undoubted, _numbers, _missing, _reasons, _confidence, _bars, _passed):
        print("\n".join(_row(*cells) if isinstance(cells, tuple) else cells for cells in table(accuracies)), end="\n\n")


def _row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def _head(*titles):
    return _row(*titles) + "\n" + "|---" * len(titles) + "|"


def _outcomes(group):
    return [outcome for one in group for outcome in one.outcomes.values()]


def _all_outcomes(accuracies):
    return _outcomes(one for cases in accuracies.values() for one in cases.values())


def _share(flags):
    return f"{sum(flags)} of {len(flags)} ({100 * sum(flags) / max(len(flags), 1):.1f}%)"


def _flagged(outcomes):
    """Of the wrong, and of the right."""
    return [_share([bool(o.found.doubts) for o in outcomes if o.is_wrong == wrong]) for wrong in (True, False)]


def _right(group):
    return _share([outcome.is_numbered_right for outcome in _outcomes(group)])


def _scans(accuracies):
    yield _head("Scan", "Right", "Not right", "Swapped", "DSC", "NSD", "Bridges", "Landmarks, mm", "Template, mm")
    plain = accuracies[PLAIN]
    for case, group in (*((case, [one]) for case, one in plain.items()), ("All", list(plain.values()))):
        dsc, nsd, landmarks, template = np.mean([(a.dsc, a.nsd, a.landmarks_mm, a.template_mm) for a in group], axis=0)
        bridges = [is_right for one in group for is_right in one.bridges]
        yield (
            *(case, _right(group), ", ".join(group[0].not_right) * (case != "All"), sum(len(a.swapped) for a in group)),
            *(f"{dsc:.3f}", f"{nsd:.3f}", f"{sum(bridges)} of {len(bridges)}", f"{landmarks:.1f}", f"{template:.1f}"),
        )


def _sizes(accuracies):
    yield _head("Cartilages", "Length within 10 mm", "Length, mm", "Width, mm", "Thickness, mm")
    whole = [o for o in _outcomes(accuracies[PLAIN].values()) if o.true.status == "complete" and o.true.length_mm]
    for title, numbers in (("6th to 8th", "678"), ("6th and 7th", "67"), ("8th", "8")):
        if len(errors := np.array([o.errors_mm for o in whole if o.true.name[1:] in numbers])):
            typical = np.median(np.nan_to_num(np.abs(errors), nan=np.inf), axis=0)
            spreads = zip(typical, np.nanmin(errors, axis=0), np.nanmax(errors, axis=0), strict=True)
            yield (
                title,
                _share(np.abs(errors[:, 0]) <= 10),
                *("{:.1f} ({:+.1f} to {:+.1f})".format(*s) for s in spreads),
            )


def _kinds(accuracies):
    yield _head("Kind", "Scans", "Right", "DSC change", "Wrong, and flagged", "Right, and flagged")
    everything = [one for cases in accuracies.values() for one in cases.values()]
    for kind, group in (*((kind, cases.values()) for kind, cases in accuracies.items()), ("All", everything)):
        changes = [one.dsc - accuracies[PLAIN][case].dsc for case, one in accuracies.get(kind, {}).items()]
        change = f"{np.mean(changes):+.3f}" if changes and kind != PLAIN else ""
        yield kind, len(group), _right(group), change, *_flagged(_outcomes(group))


def _undoubted(accuracies):
    yield _head("Kind", f"Width or thickness over {ROUGH_MM} mm off, of the 2nds to 10ths", "Of those with no doubt")
    for kind, cases in accuracies.items():
        group = [o for o in _outcomes(cases.values()) if number_of(o.found.name) > 1 and np.isfinite(o.errors_mm).all()]
        is_off = np.array([np.abs(o.errors_mm[1:]).max() > ROUGH_MM for o in group])
        yield kind, _share(is_off), _share(is_off[[not o.found.doubts for o in group]])


def _numbers(accuracies):
    yield _head("Cartilages", "Wrong, and flagged", "Right, and flagged", "Error in length if numbered right, mm")
    for first, last in ((1, 5), (6, 7), (8, 8), (9, 10)):
        group = [o for o in _all_outcomes(accuracies) if first <= number_of(o.found.name) <= last]
        errors = [o.errors_mm[0] for o in group if o.is_numbered_right]
        spread = f"{np.nanmin(errors):+.0f} to {np.nanmax(errors):+.0f}" if errors else ""
        yield f"{first} to {last}", *_flagged(group), spread


def _missing(accuracies):
    yield _head("Said to be outside the scan", "Flagged")
    missed = [o.found for o in _all_outcomes(accuracies)]
    not_there = [c for cases in accuracies.values() for one in cases.values() for c in one.not_there]
    for title, group in (("Missed", missed), ("Not there", not_there)):
        yield title, _share([bool(c.doubts) for c in group if c.status == "outside_scan"])


def _reasons(accuracies):
    yield _head("Doubt", "Wrong", "Wrong, with no other", "Right", "Right, with no other")
    outcomes = _all_outcomes(accuracies)
    for doubt, _ in Counter(doubt for o in outcomes for doubt in o.found.doubts).most_common():
        counts = []
        for wrong in (True, False):
            doubts = [o.found.doubts for o in outcomes if o.is_wrong == wrong and doubt in o.found.doubts]
            counts += [len(doubts), doubts.count((doubt,))]
        yield doubt, *counts


def _confidence(accuracies):
    yield _head("Confidence", "Wrong")
    outcomes = _all_outcomes(accuracies)
    for low, high in pairwise(BANDS):
        flags = [o.is_wrong for o in outcomes if o.found.confidence is not None and low <= o.found.confidence < high]
        yield f"{low:g} to {min(high, 1):g}", _share(flags)


def _bars(accuracies):
    """Where extent is the only doubt, `confidence` is the score for extent, to two places."""
    yield _head("Bar for extent", "Wrong, and flagged", "Right, and flagged")
    outcomes = _all_outcomes(accuracies)
    yield "As shipped", *_flagged(outcomes)
    for bar in LAXER_BARS:
        yield f"{bar:g}", *_flagged([_under_laxer(bar, outcome) for outcome in outcomes])


def _under_laxer(bar, outcome):
    is_let_off = outcome.found.doubts == (UNSURE_EXTENT,) and outcome.found.confidence >= bar
    return replace(outcome, found=replace(outcome.found, doubts=())) if is_let_off else outcome


def _passed(accuracies):
    yield _head("Wrong, with no doubt", "Kind", "Cartilage", "Status", "Numbered right", "Length, mm", "Label's, mm")
    for kind, cases in accuracies.items():
        for case, one in cases.items():
            for name, o in one.outcomes.items():
                if o.is_wrong and not o.found.doubts:
                    lengths = ("" if c.length_mm is None else f"{c.length_mm:.0f}" for c in (o.found, o.true))
                    yield case, kind, name, o.found.status_in_words, "yes" if o.is_numbered_right else "no", *lengths
