"""What a newcomer runs first: the demo, and the README's example at its prompt."""

import re
import subprocess

from manual import CHECKOUT, blocks_of


def test_the_demo_upserts_and_mirrors_and_its_prompt_takes_the_readmes_example():
    example = blocks_of("README.md", "sql")[0].text
    run = subprocess.run(
        [CHECKOUT / "scripts/demo", "--psql"],
        input=example,
        capture_output=True,
        text=True,
        check=True,
        timeout=500,
    )
    assert "ERROR" not in run.stderr
    for tag in ("INSERT 0 1000000", "INSERT 0 10000", "MERGE 6000", "MERGE 2"):
        assert f"\n{tag}\n" in run.stdout
    assert re.search(r"Time: \d", run.stdout)

    commits = re.findall(r"^ \d{17} \|(.*)", run.stdout, re.M)
    counts = [[int(number) for number in commit.split("|")] for commit in commits]
    assert [commit[:3] for commit in counts] == [[1000000, 0, 0], [0, 10000, 0], [1000, 4900, 100]]
    assert all(copied > rewritten for *_, copied, rewritten in counts[1:])
    assert re.search(r"2 \| nut +\| +25\n +3 \| washer \| +29\n\(2 rows\)", run.stdout)

    assert re.search(r"public.accounts \| lake.accounts \| streaming .* \{password\}", run.stdout)
    assert re.search(r"100000 \| 10000000\n", run.stdout)
    assert sorted(re.findall(r"^ ([iud]) +\|", run.stdout, re.M)) == ["d", "i", "u"]
    assert '{"id": 1, "balance": 5000}' in run.stdout
