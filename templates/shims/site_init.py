# Made by archflags. SCons gives compilers an environment of its own, so this puts ours into it.
import os

import SCons.Environment
import SCons.Script.Main

_NAMES = ("ARCHFLAGS_", "COMPILER_PATH", "CPATH", "CCC_OVERRIDE_OPTIONS", "GOAMD64")
_plain_init = SCons.Environment.Base.__init__


def _held_init(self, *arguments, **options):
    _plain_init(self, *arguments, **options)
    ours = {name: value for name, value in os.environ.items() if name.startswith(_NAMES)}
    self["ENV"] = {**self["ENV"], **ours}
    for folder in os.environ["PATH"].split(os.pathsep):
        if "/archflags-shims-" in folder:
            self.PrependENVPath("PATH", folder)


SCons.Environment.Base.__init__ = _held_init
# --site-dir, which brought SCons here, replaces the folders that it would have read.
SCons.Script.Main._load_all_site_scons_dirs(SCons.Script.Main.SCons.Node.FS.get_default_fs().Top.abspath)
