"""Draws how many times as fast as the best of its peers each case ran."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt


def draw(speedups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Saves a panel for each device, given the ratio of each case on it."""
    rows = max(map(len, speedups.values()))
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure, panels = plt.subplots(
            1, len(speedups), sharey=True, squeeze=False, figsize=(9, 1 + rows / 4), layout="tight"
        )
        for panel, (title, ratios) in zip(panels[0], speedups.items(), strict=True):
            colors = ["#2f6f9f" if ratio >= 1 else "#c8642d" for ratio in ratios.values()]
            bars = panel.barh(
                list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colors
            )
            panel.bar_label(
                bars,
                [f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}" for ratio in ratios.values()],
                padding=3,
            )
            panel.set(
                title=title,
                xscale="log",
                xlim=(0.3, 400),
                ylim=(rows - 0.4, -0.6),
                xlabel="times as fast as the best peer",
            )
            panel.set_xticks([1, 10, 100], ["1", "10", "100"])
            panel.axvline(1, color="black", linewidth=0.8)
            panel.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
