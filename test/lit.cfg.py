import os
from pathlib import Path

import lit.formats

config.name = "statelift"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Helpers"]
config.test_source_root = str(Path(__file__).parent)
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, config.environment["PATH"]])
