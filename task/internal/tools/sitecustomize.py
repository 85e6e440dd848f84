# Written by taskr. COPIES names the directories in which the user has installed this project.
# The tree under test goes before each of them. A run's own environment has none, and stays as it is.
import os
import sys

TREE = r"""{{work.dir}}"""


def prefer_tree():
    for entry in list(sys.path):
        dirs = COPIES.get(os.path.realpath(entry), [])  # noqa: F821
        place = sys.path.index(entry)
        sys.path[place:place] = [os.path.normpath(os.path.join(TREE, d)) for d in dirs]


def load_hidden_module():
    """Runs the sitecustomize that this one stands before, if there is one."""
    this = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


prefer_tree()
load_hidden_module()
