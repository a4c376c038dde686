"""Sum sales.csv by region into revenue.csv."""
import collections
import csv

revenue = collections.Counter()
print("reading sales.csv", flush=True)
with open("sales.csv", newline="") as source:
    for row in csv.DictReader(source):
        revenue[row["region"]] += int(row["units"]) * int(row["unit_price"])

with open("revenue.csv", "w", newline="") as target:
    writer = csv.writer(target, lineterminator="\n")
    writer.writerow(["region", "revenue"])
    writer.writerows(revenue.most_common())
print(f"wrote {len(revenue)} regions to revenue.csv")
