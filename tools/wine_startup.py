"""Make Wine 8 look more like Windows to Python. wine.py installs this as `sitecustomize`."""

import sys

if sys.platform == "win32":
    import _winapi
    import ntpath
    import time

    _ERROR_MORE_DATA, _ERROR_INVALID_FUNCTION = 234, 1
    _TICK = 1 / 64  # seconds
    _final_path, _precise_time = ntpath._getfinalpathname, time.time

    def _final_path_or_unsupported(path: str) -> str:
        """Wine cannot name an open file beyond MAX_PATH, so `realpath` must go by its folders."""
        try:
            return _final_path(path)
        except OSError as error:
            if error.winerror == _ERROR_MORE_DATA:
                raise OSError(0, error.strerror, path, _ERROR_INVALID_FUNCTION) from None
            raise

    def _ticking_time() -> float:
        """Dask waits until five readings are equal, which Wine's finer clock never gives."""
        return _precise_time() // _TICK * _TICK

    ntpath._getfinalpathname = _final_path_or_unsupported
    if sys.version_info < (3, 13):  # which reads a fine clock on Windows too
        time.time = _ticking_time
    if sys.version_info >= (3, 12):
        del _winapi.CopyFile2  # Wine aborts in it, and `shutil` can do without
