"""The loop that the fuzzers share. A case depends only on its number, so any fault can be run again alone."""

import sys
import time
import traceback
from collections import Counter
from itertools import count


def fault(error):
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"FAULT {type(error).__name__} in {place.name}, line {place.lineno}: {str(error)[:100]}"


def run(attempt):
    """`attempt` takes a case's number and names its outcome."""
    deadline, outcomes = time.monotonic() + float(sys.argv[1]), Counter()
    for case in count(int(sys.argv[2]) if len(sys.argv) > 2 else 0):
        outcome = attempt(case)
        if outcome.startswith("FAULT"):
            print(f"case {case}: {outcome}", flush=True)
        outcomes["FAULT" if outcome.startswith("FAULT") else outcome] += 1
        if time.monotonic() > deadline:
            break
    print(f"{outcomes.total():,} cases, {outcomes['FAULT']} faults:", dict(sorted(outcomes.items())))
    sys.exit(outcomes["FAULT"] > 0)
