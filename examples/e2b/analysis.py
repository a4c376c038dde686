"""Analyses a table in a sandbox, and keeps the variables through a pause."""

import base64
from pathlib import Path

from e2b_code_interpreter import Sandbox


def main() -> None:
    with Sandbox.create() as sandbox:
        sandbox.files.write("sales.csv", "region,amount\neast,20\nwest,5\neast,22\n")
        sandbox.run_code("import pandas; totals = pandas.read_csv('sales.csv').groupby('region').amount.sum()")
        sandbox.pause()
        sandbox.connect()
        print(sandbox.run_code("totals.reset_index()").results[0].data)
        for result in sandbox.run_code("totals.plot.bar();").results:
            if result.png:
                Path("totals.png").write_bytes(base64.b64decode(result.png))


if __name__ == "__main__":
    main()
