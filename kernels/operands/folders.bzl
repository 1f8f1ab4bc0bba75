"""The sets of folders in folders.h."""

FOLDERS = [
    "ExtremeFolders",
    "PickingFolders",
    "RealFolders",
    "SumFolders",
    "WholeFolders",
]
