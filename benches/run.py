"""Time treemorph beside its peers."""

import argparse
import importlib
from pathlib import Path

from harness import best_time


def main() -> None:
    names = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names)
    parser.add_argument("-k", default="", help="only cases with this in their work or input")
    options = parser.parse_args()
    for name in options.names:
        for case in importlib.import_module(f"bench_{name}").cases():
            if options.k not in f"{case.work} {case.input}":
                continue
            one, two = (best_time(lambda c=case, n=n: c.ours(n)) for n in (1, 2))
            peers = " ".join(
                f"{peer} {(t := best_time(call)) * 1e3:.2f} ms ({t / one:.1f}x)"
                for peer, call in case.peers.items()
            )
            print(
                f"{case.work}, {case.input}: {one * 1e3:.2f} / {two * 1e3:.2f} ms; {peers}",
                flush=True,
            )


if __name__ == "__main__":
    main()
