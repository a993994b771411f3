"""Hold a study to its published figures: verdicts.py SUMMARY.csv"""

import csv
import sys
from collections import Counter
from pathlib import Path

with Path(sys.argv[1]).open(encoding="utf-8") as summary:
    cells = [cell for cell in csv.DictReader(summary) if cell["published"]]
print("Published cells:", dict(Counter(cell["verdict"] or "no verdict" for cell in cells)))

line = "{scenario}, {method}, {metric}: {mean} against the published {published}, with {failed} failed fits"
wrong = [cell for cell in cells if cell["verdict"] not in ("agrees", "better") or float(cell["failed"])]
if wrong or not cells:
    sys.exit("\n".join(map(line.format_map, wrong)) or "No cell has a published figure.")
