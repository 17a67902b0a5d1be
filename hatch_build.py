"""Fetch the review page's waveform library while the package is built or installed."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WaveformLibraryHook(BuildHookInterface):
    def initialize(self, version, build_data):
        # By its path, since importing the package would need its dependencies.
        library = runpy.run_path(str(Path(self.root, "dubjudge", "review", "wavesurfer.py")))
        try:
            library["fetch"](library["SHIPPED"])
        except OSError as error:
            self.app.display_warning(
                f"wavesurfer.js was left out ({error}). `dubjudge review` will try to fetch it."
            )
        build_data["artifacts"].append(f"/dubjudge/review/vendor/{library['FOLDER_NAME']}/")
