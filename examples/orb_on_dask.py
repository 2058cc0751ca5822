"""Spread a folder of still images over a Dask cluster.

    python orb_on_dask.py FOLDER OUT [--scheduler ADDRESS]

Without a scheduler it starts a cluster on this machine. With one, every worker needs senseline
installed, and must see both folders under the same paths.
"""

import argparse
from pathlib import Path

from dask.distributed import Client, LocalCluster

from senseline import io, orb


def extract_file(path: Path, extractor: orb.Extractor, folder: Path, out: Path) -> int:
    [frame] = orb.extract_files(path, extractor)  # This also finds the frame's time, in its data set's index.
    frame.features.save(out / f"{path.relative_to(folder)}.npz")
    return len(frame.features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scheduler")
    arguments = parser.parse_args()
    folder, out = arguments.folder.resolve(), arguments.out.resolve()

    extractor = orb.Extractor(threads=1)  # Dask already runs a task on each core
    with Client(arguments.scheduler or LocalCluster(dashboard_address="127.0.0.1:0")) as client:
        tasks = client.map(extract_file, io.find_inputs(folder), extractor=extractor, folder=folder, out=out)
        counts = client.gather(tasks)
    print(f"{sum(counts):,} features from {len(counts):,} images, saved under {out}")


if __name__ == "__main__":
    main()
