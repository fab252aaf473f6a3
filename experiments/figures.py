"""Where the experiments' figures go."""

from pathlib import Path

from matplotlib import pyplot as plt


def save(script: str) -> None:
    """Save the current figure under the script's name."""
    path = Path("figures", Path(script).stem).with_suffix(".png")
    path.parent.mkdir(exist_ok=True)
    plt.savefig(path, dpi=110)
    plt.close()
    print(f"\nSaved {path}")
