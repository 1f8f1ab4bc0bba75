"""Times monthly and area-weighted means of a Zarr array through Dask, beside xarray with flox.

python bench/climate.py --years 4
"""

import argparse
import statistics
import tempfile
import time

import dask.array as da
import flox  # noqa: F401 - xarray uses it if it is there.
import numpy as np
import tensorreduce.dask
import xarray as xr


def temperatures(folder: str, years: int) -> xr.DataArray:
    """Daily, on a grid of half a degree, in chunks of 30 days."""
    coords = {
        "time": xr.date_range("2001", periods=365 * years),
        "lat": np.arange(-89.75, 90, 0.5),
        "lon": np.arange(0, 360, 0.5),
    }
    shape = tuple(map(len, coords.values()))
    values = da.random.default_rng(0).standard_normal(shape, dtype="f4", chunks=(30, -1, -1))
    xr.DataArray(values * 10 + 280, coords, name="t").to_zarr(folder, mode="w", consolidated=False)
    opened: xr.DataArray = xr.open_zarr(folder, consolidated=False).t
    return opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=4)
    args = parser.parse_args()
    ours = tensorreduce.dask.Client()
    with tempfile.TemporaryDirectory() as folder:
        t = temperatures(folder, args.years)
        area, globe = np.cos(np.deg2rad(t.lat)), ["lat", "lon"]
        means = {
            "monthly": (
                ours.nanmean(t, dim="time", by="time.month"),
                t.groupby("time.month").mean(),
            ),
            "area-weighted": (
                ours.nanmean(t, dim=globe, weights=area),
                t.weighted(area).mean(globe),
            ),
        }
        print("mean", "seconds", "xarray", "lead", sep="\t")
        for name, pair in means.items():
            times: list[list[float]] = [[], []]
            for _ in range(5):
                results = []
                for lazy, taken in zip(pair, times, strict=True):
                    start = time.perf_counter()
                    results.append(lazy.compute().values)
                    taken.append(time.perf_counter() - start)
                np.testing.assert_allclose(results[0], results[1], 1e-5)
            own, theirs = map(statistics.median, times)
            print(name, f"{own:.2f}", f"{theirs:.2f}", f"{theirs / own:.2f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
