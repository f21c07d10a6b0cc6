"""The libraries that researchers use, installed from conda-forge on first use."""

from support import conda
from support.paths import CACHE

ENVIRONMENTS = {
    "frameworks": (
        "pytorch=2.13=cpu_generic* python=3.12 transformers lightning accelerate fastapi uvicorn "
        "uvloop requests pillow pandas scikit-learn"
    ),
    "jax": "python=3.13 jax jaxlib=*=cpu*",
}


def prefix(environment="frameworks"):
    return conda.environment(CACHE / "podprof" / environment, *ENVIRONMENTS[environment].split())
