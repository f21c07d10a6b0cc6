"""Runs at the start of every Python, so it imports nothing new and waits for PyTorch to come."""

import os
import sys

SOURCES: "dict[str, str]"  # of the other modules; hook.c sets it
PACKAGE = "podprof_torch"
FOLDER = os.path.join(os.environ["PODPROF_TORCH"], "torch")


def leave_mark(name: str) -> None:
    try:  # noqa: SIM105
        os.close(os.open(os.path.join(FOLDER, name), os.O_CREAT | os.O_RDONLY, 0o644))
    except OSError:
        pass


def load() -> None:
    sys.modules[PACKAGE] = type(sys)(PACKAGE)
    for name, source in SOURCES.items():  # noqa: F821
        module = sys.modules[f"{PACKAGE}.{name}"] = type(sys)(f"{PACKAGE}.{name}")
        module.__package__ = PACKAGE
        setattr(sys.modules[PACKAGE], name, module)
        # With such a path, reports take this for a library and not for the user's code.
        exec(compile(source, f"site-packages/{PACKAGE}/{name}.py", "exec"), vars(module))
    sys.modules[f"{PACKAGE}.tracer"].install(FOLDER)


class Lookout:
    """Finds no module. It only sees when PyTorch's import has got as far as its optimizers."""

    has_seen_torch = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not name.startswith("torch."):
            return
        if not self.has_seen_torch:
            self.has_seen_torch = True
            leave_mark("saw-torch")
        optimizers = sys.modules.get("torch.optim.optimizer")
        if optimizers and not getattr(optimizers.__spec__, "_initializing", False):
            # A new list, as the import goes on through the old one.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            try:  # noqa: SIM105
                load()
            except Exception:  # the agent tells that PyTorch gave no answer
                pass


sys.builtin_module_names = tuple(
    name for name in sys.builtin_module_names if name != "sitecustomize"
)
leave_mark("saw-python")
sys.meta_path.insert(0, Lookout())
