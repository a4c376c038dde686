"""Sums amounts by region, from standard input to standard output."""
import collections
import csv
import sys

totals = collections.Counter()
for row in csv.DictReader(sys.stdin):
    totals[row["region"]] += int(row["amount"])
for region, total in totals.items():
    print(region, total)
