"""Time an area opening of a huge image, Zarr to Zarr, on two workers of 2 GB.

python benches/large_dask.py [--side 40000] [--folder FOLDER]

The image is a mosaic of scikit-image's retina, with noise. It needs twice its size on disk.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from inputs import mosaic
from skimage import data

import treemorph as tm

AREA, CHUNK = 64, 4000


def block(zeros, block_id=None):
    rows, columns = zeros.shape
    grain = np.random.default_rng(block_id).integers(0, 8, zeros.shape, np.uint8)
    return mosaic(data.retina()[..., 1], CHUNK)[:rows, :columns] + grain


def check_seams(source, result):
    """Compare the surroundings of chunks' corners with the filter in memory."""
    for corner in range(CHUNK, source.shape[0] - 500, 3 * CHUNK):
        window, inner = (slice(corner - 500, corner + 500),) * 2, (slice(AREA, -AREA),) * 2
        assert (tm.area_opening(source[window], AREA) == result[window])[inner].all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **local) as cluster,
        Client(cluster) as client,
    ):
        source, result = Path(folder, "image.zarr"), Path(folder, "opened.zarr")
        zeros = da.zeros((options.side,) * 2, chunks=CHUNK, dtype=np.uint8)
        zeros.map_blocks(block, dtype=np.uint8).to_zarr(source)

        workers, start = client.run(os.getpid), time.perf_counter()
        tm.dask.area_opening(source, AREA).to_zarr(result)
        seconds = time.perf_counter() - start

        assert client.run(os.getpid) == workers, "a worker ran out of memory"
        peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values())
        check_seams(zarr.open_array(source), zarr.open_array(result))
        print(
            f"{options.side:,} x {options.side:,} at area {AREA}: {seconds:.1f} s, "
            f"{options.side**2 / seconds / 1e6:.0f} Mpixel/s, at most {peak / 1e6:.2f} GB a worker"
        )


if __name__ == "__main__":
    main()
