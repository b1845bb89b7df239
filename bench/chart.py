"""Draws the figures of the benchmarks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt

STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
NO_METADATA = {"Date": None, "Creator": None}


def draw_speedups(speedups: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Saves a panel for each device, given the ratio of each case on it."""
    rows = max(map(len, speedups.values()))
    with plt.rc_context(STYLE):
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
        figure.savefig(path, metadata=NO_METADATA)


def draw_speeds(speeds: Mapping[str, Sequence[float]], path: Path) -> None:
    """Saves a panel for put and one for get, given the GB/s of each contender at both."""
    colors = ["#2f6f9f" if name.startswith(("C++", "Python")) else "#999999" for name in speeds]
    with plt.rc_context(STYLE):
        figure, panels = plt.subplots(
            1, 2, sharey=True, figsize=(9, 1 + len(speeds) / 4), layout="tight"
        )
        for i, (panel, title) in enumerate(zip(panels, ["put", "get"], strict=True)):
            values = [pair[i] for pair in speeds.values()]
            panel.bar_label(panel.barh(list(speeds), values, color=colors), fmt="%.1f", padding=3)
            panel.set(title=title, xlabel="GB/s", ylim=(len(speeds) - 0.4, -0.6))
            panel.margins(x=0.12)
            panel.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata=NO_METADATA)
