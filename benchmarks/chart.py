"""Draws docs/speed.png from the results that `benchmarks.encode` saved last."""

import json
import statistics
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import OURS, RESULTS

OUTPUT = Path(__file__).parent.parent / "docs/speed.png"


def main() -> None:
    cells = json.loads((RESULTS / "encode.json").read_text())["cells"]
    cells = [cell for cell in cells if (cell["size"], cell["text"]) == ("4KB", "unseen")]
    tokenizers = list(dict.fromkeys(cell["tokenizer"] for cell in cells))
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = figure.subplots(1, len(tokenizers), sharex=True, sharey=True, squeeze=False)[0]
    for panel, tokenizer in zip(panels, tokenizers, strict=True):
        own = [cell for cell in cells if cell["tokenizer"] == tokenizer]
        speeds = [{name: statistics.median(rounds) for name, rounds in cell["speeds"].items()} for cell in own]
        rows = range(len(own))
        ours = panel.barh([row - 0.2 for row in rows], [speed.pop(OURS) for speed in speeds], 0.38, color="#2563eb")
        peers = panel.barh(
            [row + 0.2 for row in rows], [max(speed.values()) for speed in speeds], 0.38, color="#b6bdc9"
        )
        panel.bar_label(ours, [f"{cell['ratio']:.1f}x" for cell in own], padding=3, fontsize=9)
        panel.set(title=tokenizer, xlabel="MB/s", yticks=rows, yticklabels=[cell["kind"] for cell in own])
        panel.spines[["top", "right"]].set_visible(False)
        panel.margins(x=0.25)
    panels[0].invert_yaxis()
    figure.legend([ours, peers], [OURS, "fastest peer"], loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(OUTPUT, dpi=130)


if __name__ == "__main__":
    main()
